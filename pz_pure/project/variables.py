"""`${NAME}` references to the environment."""

from collections.abc import Iterator, Mapping

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Items, Scalar, unquoted
from pz_pure.hidden import HiddenText, hide
from pz_pure.options import REFERENCE
from pz_pure.problems import Place, Problem


def references(doc: Doc) -> Iterator[tuple[str, Place]]:
    match doc:
        case Scalar():
            yield from ((match[2], doc.at) for match in REFERENCE.finditer(doc.text) if not match[1])
        case Items():
            for item in doc.items:
                yield from references(item)
        case Entries():
            for entry in doc.entries:
                yield from references(entry.value)


def unset(name: str, at: Place) -> Problem:
    return Problem(
        Code.UNSET_VARIABLE,
        f"environment variable {name} is not set",
        at,
        f"export {name}=..., or put it in the project's .env file",
    )


def missing(doc: Doc, environ: Mapping[str, str]) -> list[Problem]:
    return [unset(name, at) for name, at in references(doc) if name not in environ]


def expand(doc: Doc, environ: Mapping[str, str]) -> Doc:
    """Fill in references. The results are hidden values that show the reference."""
    match doc:
        case Items():
            return Items(doc.at, tuple(expand(item, environ) for item in doc.items))
        case Entries():
            return Entries(doc.at, tuple(entry._replace(value=expand(entry.value, environ)) for entry in doc.entries))
    if not REFERENCE.search(doc.text):
        return doc
    text = REFERENCE.sub(lambda match: match[0][1:] if match[1] else environ.get(match[2], ""), doc.text)
    if next(references(doc), None) is None:
        return doc._replace(text=text, value=text)
    typed = None if doc.quoted else unquoted(text)
    lossless = isinstance(typed, int | float) and str(typed if isinstance(typed, int) else float(typed)).lower() == text
    return Scalar(doc.at, HiddenText.of(text, doc.text), hide(typed if lossless else text, doc.text), doc.quoted)
