"""Values as the text that DuckDB prints."""

from pz_pure.columns.types import FLOATS
from pz_pure.spark.types import digits, quoted
from pz_pure.spark.values import Value, fill, held, string

_PRINTABLE = "_byte BETWEEN '20' AND '7E' AND _byte NOT IN ('22', '27', '5C')"
_BLOB = (
    "array_join(transform(regexp_extract_all(hex(@0), '..', 0),"
    rf" _byte -> IF({_PRINTABLE}, CAST(unhex(_byte) AS STRING), concat('\\x', _byte))), '')"
)
_NEEDS_QUOTES = string(r"""\A(?i:null)?\z|\A\s|\s\z|["'(),:=\[\]{}\\]""")
_ESCAPED = r"replace(replace(@0, '\\', '\\\\'), '\'', '\\\'')"


def to_text(value: Value) -> str:
    type = value.type
    if held(type) == "STRING":
        return value.sql
    if type.name in FLOATS:
        return _float(value)
    if type.children:
        return _nested(value)
    if type.name == "BLOB":
        return fill(_BLOB, value)
    plain = f"CAST({value.sql} AS STRING)"
    if type.name == "DECIMAL" and len(set(digits(type))) == 1:
        return f"replace({plain}, '0.', '.')"
    return f"concat({plain}, '+00')" if type.name == "TIMESTAMPTZ" else plain


def _float(value: Value) -> str:
    """The fewest digits that read back as the same number. Java's own are not always the fewest."""
    *tried, most = (
        f"format_string('%.{count}e', CAST(@0 AS DOUBLE))"
        for count in ((0, 14, 15, 16) if value.type.name == "DOUBLE" else (0, 5, 6, 7, 8))
    )
    cases = " ".join(f"WHEN CAST({each} AS {held(value.type)}) = @0 THEN {each}" for each in tried)
    shortest = f"CASE {cases} ELSE {most} END"
    fixed = rf"regexp_replace(CAST(CAST({shortest} AS DECIMAL(38,21)) AS STRING), '(?<=\\d)0+$', '')"
    return fill(
        "CASE WHEN @0 = 0 OR abs(@0) >= 0.001D AND abs(@0) < 1e7D THEN CAST(@0 AS STRING)"
        " WHEN isnan(@0) THEN 'nan' WHEN abs(@0) = double('inf') THEN IF(@0 > 0, 'inf', '-inf')"
        f" WHEN abs(@0) >= CAST(1e-4D AS {held(value.type)}) AND abs(@0) < 1e16D THEN {fixed}"
        rf" WHEN @0 IS NOT NULL THEN regexp_replace({shortest}, '\\.?0*e', 'e') END",
        value,
    )


def _member(value: Value) -> str:
    if value.type.children or value.type.name == "JSON":
        return f"coalesce({to_text(value)}, 'NULL')"
    return fill(rf"coalesce(IF(@0 RLIKE {_NEEDS_QUOTES}, concat('\'', {_ESCAPED}, '\''), @0), 'NULL')", to_text(value))


def _nested(value: Value) -> str:
    children = value.type.children
    if value.type.name == "LIST":
        item = _member(Value("_item", children[0].type))
        return fill("concat('[', array_join(transform(@0, _item -> @1), ', '), ']')", value, item)
    if value.type.name == "MAP":
        key, item = (_member(Value(f"_pair.{n}", c.type)) for n, c in zip(("key", "value"), children, strict=True))
        pairs = "transform(map_entries(@0), _pair -> concat(@1, '=', @2))"
        return fill(f"concat('{{', array_join({pairs}, ', '), '}}')", value, key, item)
    labels = (child.name.replace("\\", "\\\\").replace("'", "\\'") for child in children)
    fields = (
        f"concat({string(chr(39) + label + chr(39) + ': ')}, {_member(Value(f'{value.sql}.{quoted(c.name)}', c.type))})"
        for label, c in zip(labels, children, strict=True)
    )
    return f"IF({value.sql} IS NULL, NULL, concat('{{', concat_ws(', ', {', '.join(fields)}), '}}'))"
