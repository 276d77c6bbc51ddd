"""Keeps secrets out of messages, in each encoding that a driver or a server may echo them in."""

import json
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, quote_plus

MASK = "***"
SHORTEST_VARIABLE = 4
"""A shorter value of a variable that is not a declared secret would match ordinary words and numbers."""


def _spellings(secret: str) -> Iterator[str]:
    raw = secret.encode(errors="surrogateescape")
    markup = secret.translate(str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}))
    yield from (secret, secret.replace("'", "''"), secret.replace('"', '""'), secret.replace("'", "\\'"))
    yield from (repr(secret)[1:-1], repr(raw)[2:-1], json.dumps(secret)[1:-1])
    yield from (json.dumps(secret)[1:-1].replace("/", "\\/"), markup)
    yield from (markup.replace("'", apostrophe) for apostrophe in ("&#39;", "&#x27;", "&apos;"))
    for encoded in (quote(raw, safe=""), quote(raw), quote(raw, safe="!*'()"), quote_plus(raw)):
        yield from (encoded, re.sub("%..", lambda code: code[0].lower(), encoded))
    if len(raw) < SHORTEST_VARIABLE:
        return
    yield from (raw.hex(), raw.hex().upper())
    # Inside a longer base64 text, such as `user:password`, the secret may start at any of three offsets.
    for encode in (b64encode, urlsafe_b64encode):
        yield encode(raw).decode()
        for offset, mixed in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(offset) + raw).decode()[mixed : (offset + len(raw)) * 4 // 3]


class Masker:
    """Replaces each secret by `***` and each variable's value by its reference. Node names are left whole."""

    def __init__(self, secrets: Iterable[str], variables: Mapping[str, str], names: Iterable[str] = ()) -> None:
        labels = {value: f"${{{name}}}" for name, value in sorted(variables.items()) if len(value) >= SHORTEST_VARIABLE}
        labels |= {secret: MASK for secret in secrets if secret}
        self._labels = {spelling: label for value, label in labels.items() for spelling in _spellings(value)}
        self._labels |= {name: name for name in names if any(value in name for value in labels)}
        longest_first = sorted(self._labels, key=lambda text: (-len(text), text))
        self._pattern = re.compile("|".join(map(re.escape, longest_first))) if longest_first else None

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._labels[match[0]], text) if self._pattern else text
