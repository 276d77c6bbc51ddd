"""Text out of JSON."""

import re

from pz_pure.columns.types import VARCHAR
from pz_pure.spark.refusals import Refused
from pz_pure.spark.signatures import Rules
from pz_pure.spark.values import Value, failure, fill, string

_KEY = r"[A-Za-z_][A-Za-z0-9_]*"
_FOUND, _TEXT = "variant_get(parse_json(@0), @1)", "get_json_object(@0, @1)"
_FIXED = rf"regexp_replace(CAST(CAST({_TEXT} AS DECIMAL(38,22)) AS STRING), '(?<=\\d)0+$', '')"
# parse_json raises on a malformed text, and get_json_object keeps the order of keys. It prints numbers as Java does.
_EXTRACTED = (
    f"CASE WHEN {_FOUND} IS NULL OR is_variant_null({_FOUND}) THEN NULL"
    rf" WHEN NOT {_TEXT} RLIKE '\\dE-?\\d|Infinity' OR schema_of_variant({_FOUND}) = 'STRING' THEN {_TEXT}"
    rf" WHEN {_TEXT} RLIKE '\\A[-\\d.]+E(-[1-6]|\\d|1[0-5])\\z' THEN {_FIXED}"
    f" ELSE {failure('Spark prints this JSON number differently')} END"
)


def _steps(path: Value) -> str:
    spelled = str(path.constant)
    if isinstance(path.constant, int) and path.constant >= 0:
        return f"[{spelled}]"
    if re.fullmatch(rf"\$(\.{_KEY}|\[(0|[1-9][0-9]{{0,8}})\])+", spelled):
        return spelled[1:]
    if isinstance(path.constant, str) and re.fullmatch(r"\w[\w .-]*", spelled):
        return f"['{spelled}']"
    raise Refused(f"the JSON path '{spelled}'", "write a key, a position, or a path such as '$.items[0].name'")


def _extract(document: Value, *paths: Value) -> Value:
    return Value(fill(_EXTRACTED, document, string("$" + "".join(map(_steps, paths)))), VARCHAR)


RULES: Rules = {
    "json_extract_string(text, TEXT)": _extract,
    "json_extract_string(text, INT32)": _extract,
    "->>(text, TEXT, ...)": _extract,
    "->>(text, ANY, ...)": _extract,
}
