"""How new values are written in YAML."""

import json
import re
from collections.abc import Iterator

from pz_pure.document import Doc, Entries, Items, Scalar, Value, doc_of, unquoted
from pz_pure.problems import Place

_PLAIN = re.compile(r"(?![-:@%,{}* ])[\w./$(){}*,@%+=:~ -]+(?<![: ])")
_MEANS_MORE_ELSEWHERE = re.compile(r"(?i)y|n|yes|no|on|off|[-+.=]?[\d.][\d_.:eoxa-f+-]*|[-+]?\.(?:inf|nan)|=")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def _is_plain(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text)) and ": " not in text and unquoted(text) == text


def written(value: Value, at: Place) -> Doc:
    """Text goes without quotes where it can, so that a `${PORT}` may become a number. Raises Refusal."""

    def spelled(doc: Doc) -> Doc:
        match doc:
            case Entries():
                return Entries(at, tuple(entry._replace(value=spelled(entry.value)) for entry in doc.entries))
            case Items():
                return Items(at, tuple(map(spelled, doc.items)))
        if not doc.quoted:
            text = re.sub(r"^(-?\d)e", r"\1.0e", doc.text)  # Without a point, 1e-07 would be text.
            return doc._replace(text=text, value=unquoted(text))
        return doc._replace(quoted=not _is_plain(doc.text) or bool(_MEANS_MORE_ELSEWHERE.fullmatch(doc.text)))

    return spelled(doc_of(value, at))


def _quoted(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def key(text: str) -> str:
    bare = re.fullmatch(r"[^\W\d][\w.-]*", text) and _is_plain(text) and not _MEANS_MORE_ELSEWHERE.fullmatch(text)
    return text if bare else _quoted(text)


def inline(doc: Doc, in_flow: bool) -> str:
    match doc:
        case Entries():
            return "{" + ", ".join(f"{key(each.key)}: {inline(each.value, True)}" for each in doc.entries) + "}"
        case Items():
            return "[" + ", ".join(inline(item, True) for item in doc.items) + "]"
        case Scalar(value=str()) if (
            doc.quoted or not _is_plain(doc.text) or (in_flow and re.search("[,{}:]", doc.text))
        ):
            return _quoted(doc.text)
    return doc.text or "null"


def block(entries: Entries, indent: int, step: int) -> Iterator[str]:
    for _, name, value in entries.entries:
        if isinstance(value, Entries) and value.entries:
            yield f"{' ' * indent}{key(name)}:"
            yield from block(value, indent + step, step)
        else:
            yield f"{' ' * indent}{key(name)}: {inline(value, False)}"
