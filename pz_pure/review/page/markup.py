"""The page's parts become one file."""

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from html import escape
from string import Template


def page_html(content: Mapping[str, object], frame: str, style: str, script: str) -> str:
    """The policy lets the browser run this style and this script, and fetch nothing."""
    hashes = (b64encode(sha256(text.encode()).digest()).decode() for text in (style, script))
    policy = "default-src 'none'; img-src data:; style-src 'sha256-{}'; script-src 'sha256-{}'".format(*hashes)
    # Without a `<`, no name can end the element or open a comment in it.
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    title = escape(str(content["project"]))
    return Template(frame).substitute(title=title, policy=policy, style=style, script=script, data=data)
