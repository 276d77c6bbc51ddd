"""Every operator and scalar function that translates."""

from pz_pure.columns.types import DOUBLE, NUMBERS
from pz_pure.spark import arithmetic, conditions, documents, formats, intervals, moments, nested, regexes, texts
from pz_pure.spark.casts import cast
from pz_pure.spark.refusals import REWRITE, Refused
from pz_pure.spark.signatures import call, overloads
from pz_pure.spark.values import NOTHING, NULL, Value

SCALARS = overloads(
    *(each.RULES for each in (arithmetic, intervals, moments, formats, texts, regexes, nested, conditions, documents))
)
_ARITHMETIC = ("+", "-", "*", "/", "//", "%", "&", "|")
_HINTS = {
    "hash": "Spark hashes differently; use md5() or sha256()",
    "approx_count_distinct": "Spark estimates differently; use count(DISTINCT ...)",
    "approx_quantile": "Spark estimates differently; use quantile_cont()",
    **dict.fromkeys(
        ("random", "uuid", "gen_random_uuid", "uuidv4", "uuidv7"),
        "Spark may compute a row twice; derive the value from the row, as with md5()",
    ),
}


def scalar(name: str, *arguments: Value) -> Value:
    check_known(name)
    if name in _ARITHMETIC or name == "||":
        types = [each.type for each in arguments if each.type != NULL]
        if len(types) < len(arguments) and (name == "||" or any(each.name == "DECIMAL" for each in types)):
            return cast(NOTHING, DOUBLE) if name in ("/", "//") else NOTHING
        if types and types[0].name in NUMBERS:
            arguments = tuple(cast(each, types[0]) if each.type == NULL else each for each in arguments)
    return call(name, SCALARS[name], arguments)


def check_known(name: str) -> None:
    if name not in SCALARS:
        raise Refused(f"the function {name}()", _HINTS.get(name, REWRITE))
