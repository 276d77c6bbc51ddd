"""Values as the text that DuckDB prints."""

from pz_pure.columns.types import DOUBLE, FLOATS, DataType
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


def _first_spelling(most: int, test: str) -> str:
    """Of the number in slot 0 with ever more digits, the first `_t` to pass."""
    spellings = f"transform(sequence(0, {most}), _n -> format_string(concat('%.', _n, 'e'), double(@0)))"
    return f"filter({spellings}, _t -> {test})[0]"


def _shortest(type: DataType) -> str:
    as_double = _first_spelling(16, "double(_t) = @0")
    if type == DOUBLE:
        return as_double
    # A FLOAT is printed as a DOUBLE if its digits lie halfway to the next FLOAT, or it lies halfway between digits.
    above, below = (f"float(double(_t) * (1 {sign} 1e-15D)) = @0" for sign in "+-")
    tied = "length(_d) = length(_t) + 1 AND contains(_d, '5e')"
    both = f"array({_first_spelling(8, f'{above} OR {below}')}), array({as_double})"
    return f"zip_with({both}, (_t, _d) -> IF({above} AND {below} AND NOT ({tied}), _t, _d))[0]"


def _float(value: Value) -> str:
    """The fewest digits that read back as the same number. Outside a middle range, Java's are not the fewest."""
    fixed = r"regexp_replace(CAST(CAST(_s AS DECIMAL(38,21)) AS STRING), '(?<=\\d)0+$', '')"
    laid_out = f"IF(abs(double(_s)) >= 1e-4D AND abs(double(_s)) < 1e16D, {fixed}, _s)"
    easy = "@0 = 0" + " OR abs(@0) >= 0.001D AND abs(@0) < 1e7D" * (value.type == DOUBLE)
    return fill(
        f"CASE WHEN {easy} THEN CAST(@0 AS STRING) WHEN isnan(@0) THEN 'nan'"
        " WHEN abs(@0) = double('inf') THEN IF(@0 > 0, 'inf', '-inf')"
        f" WHEN @0 IS NOT NULL THEN transform(array({_shortest(value.type)}), _s -> {laid_out})[0] END",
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
