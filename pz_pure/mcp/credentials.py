"""A client may name a credential, and never write one."""

import re
from collections.abc import Iterator

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Items
from pz_pure.options import Options
from pz_pure.problems import Problem, Problems
from pz_pure.project.connections import secrets_in
from pz_pure.spec import ConnectorSpec

_SECRET_KEY = re.compile(r"(?i)password|secret|token|key|connection_string")
_NAMES_A_PLACE = re.compile(r"(?i).*_(?:url|path|file)|ssl_key")
_VARIABLE = r"\$\{[A-Za-z_][A-Za-z0-9_]*\}"
_LOGIN_IN_URL = re.compile(rf"://[^/@:]*:(?!{_VARIABLE}@)[^/@]+@")


def literal_credentials(options: Entries, spec: ConnectorSpec | None) -> Problems:
    declared = set(secrets_in(Options(doc=options), spec.connection)) if spec else set()

    def literals(doc: Doc, path: tuple[str, ...]) -> Iterator[str]:
        if isinstance(doc, Entries):
            yield from (found for each in doc.entries for found in literals(each.value, (*path, each.key)))
        elif isinstance(doc, Items):
            yield from (found for item in doc.items for found in literals(item, path))
        elif doc.text and not re.fullmatch(_VARIABLE, doc.text):
            by_name = _SECRET_KEY.search(path[-1]) and not _NAMES_A_PLACE.fullmatch(path[-1])
            by_spec = doc.text in declared and not re.fullmatch(rf"(?i:basic|bearer|token) {_VARIABLE}", doc.text)
            if by_name or by_spec or _LOGIN_IN_URL.search(doc.text):
                yield ".".join(path)

    hint = "give exactly one ${NAME}, and ask the user to set that variable"
    found = literals(options.without("entities", "connector"), ())
    return tuple(Problem(Code.LITERAL_CREDENTIAL, f"'{key}' holds a credential as text", None, hint) for key in found)
