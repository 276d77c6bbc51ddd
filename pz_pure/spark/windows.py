"""OVER clauses, and the functions that need one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from pz_pure.columns.types import BIGINT, DOUBLE, MOMENTS
from pz_pure.spark.aggregates import ORDER_MATTERS
from pz_pure.spark.casts import cast
from pz_pure.spark.conditions import group_key, sort_key
from pz_pure.spark.intervals import MICROS_OF, magnitude
from pz_pure.spark.ordering import Key, keys
from pz_pure.spark.parsing import whole_number
from pz_pure.spark.refusals import Refused, only, shown
from pz_pure.spark.signatures import Rules, call, overloads
from pz_pure.spark.values import INTERVAL, NOTHING, OPEN, RANGES, Value, fill, held
from pz_pure.sqltext import fold

Translate = Callable[[exp.Expr], Value]


class Window(NamedTuple):
    rows: str
    """PARTITION BY and ORDER BY."""
    frame: str
    ordered: bool

    @property
    def over(self) -> str:
        return f"OVER ({f'{self.rows} {self.frame}'.strip()})"


def _parts(node: exp.Expr, named: Mapping[str, exp.Expr]) -> dict[str, object]:
    only(node, "this", "alias", "over", "partition_by", "order", "spec")
    own = {key: part for key, part in node.args.items() if part}
    if not (base := fold(node.text("alias"))):
        return own
    if base not in named:
        raise Refused(f"the unknown window '{base}'", "define it in a WINDOW clause")
    return _parts(named[base], {name: each for name, each in named.items() if name != base}) | own


def window(node: exp.Expr, named: Mapping[str, exp.Expr], translate: Translate) -> Window:
    parts = _parts(node, named)
    partition, order, spec = parts.get("partition_by"), parts.get("order"), parts.get("spec")
    groups = [group_key(translate(each)) for each in partition] if isinstance(partition, list) else []
    sorting = keys(order, translate) if isinstance(order, exp.Expr) else []
    frame, sorting = _frame(spec, sorting, translate) if isinstance(spec, exp.Expr) else ("", sorting)
    clauses = {"PARTITION BY": groups, "ORDER BY": [f"{sort_key(key.value)} {key.direction}" for key in sorting]}
    return Window(" ".join(f"{word} {', '.join(each)}" for word, each in clauses.items() if each), frame, bool(sorting))


def _frame(spec: exp.Expr, sorting: list[Key], translate: Translate) -> tuple[str, list[Key]]:
    only(spec, "kind", "start", "start_side", "end", "end_side")
    kind, bounds, measured = spec.text("kind").upper(), [], sorting
    if kind not in ("ROWS", "RANGE"):
        raise Refused(f"a {kind} frame", "use ROWS or RANGE")
    for end in ("start", "end"):
        bound = spec.args.get(end) or "CURRENT ROW"
        if isinstance(bound, exp.Expr) and kind == "RANGE":
            bound, measured = _distance(bound, sorting, translate)
        elif isinstance(bound, exp.Expr):
            if (count := whole_number(bound)) is None or count not in RANGES["INTEGER"]:
                raise Refused(f"the frame bound {shown(bound)}", "write a whole number")
            bound = str(count)
        bounds.append(f"{bound} {spec.text(f'{end}_side')}".strip())
    frame = f"{kind} BETWEEN {bounds[0].upper()} AND {bounds[1].upper()}"
    if sorting:
        return frame, measured
    if kind == "ROWS" and frame.count("UNBOUNDED") < 2:
        raise Refused("a ROWS frame without an order", ORDER_MATTERS)
    return "", []


def _distance(bound: exp.Expr, sorting: Sequence[Key], translate: Translate) -> tuple[str, list[Key]]:
    """The bound and the key as whole numbers."""
    distance = translate(bound)
    timed = distance.type == INTERVAL and not distance.span.months
    count = magnitude(distance).constant if timed else distance.constant
    if len(sorting) == 1 and isinstance(count, int) and count >= 0:
        value = sorting[0].value
        if value.type.name in (*(MOMENTS if timed else RANGES), OPEN.name):
            measure = Value(fill(MICROS_OF, value), BIGINT) if timed else cast(value, BIGINT)
            return f"{count}L", [sorting[0]._replace(value=measure)]
    hint = "use a whole number over an integer key, or an INTERVAL of days or less over a date or timestamp"
    raise Refused(f"the RANGE bound {shown(bound)}", hint)


def _rules(window: Window, nulls: str) -> Rules:
    unframed = window._replace(frame="").over

    def ranked(name: str) -> Callable[..., Value]:
        def body(*count: Value) -> Value:
            type = DOUBLE if name in ("percent_rank", "cume_dist") else BIGINT
            return Value(f"CAST({name}({''.join(each.sql for each in count)}) {unframed} AS {held(type)})", type)

        return body

    def offset(name: str) -> Callable[..., Value]:
        def body(value: Value, rows: Value | None = None, default: Value = NOTHING) -> Value:
            if nulls and (default != NOTHING or (rows and int(rows.constant or 0) < 1)):
                raise Refused(f"{name}() with IGNORE NULLS and a default or an offset below 1", "use coalesce()")
            arguments = f"{value.sql}, {rows.sql if rows else 1}, {cast(default, value.type).sql}"
            return Value(f"{name}({arguments}){nulls} {unframed}", value.type)

        return body

    def picked(name: str) -> Callable[..., Value]:
        return lambda *given: Value(f"{name}({', '.join(e.sql for e in given)}){nulls} {window.over}", given[0].type)

    return {
        **{f"{name}()": ranked(name) for name in ("row_number", "rank", "dense_rank", "percent_rank", "cume_dist")},
        "ntile(INT32)": ranked("ntile"),
        **{f"{name}(any{more})": offset(name) for name in ("lag", "lead") for more in ("", ", INT32", ", INT32, any")},
        "first_value first(any)": picked("first_value"),
        "last_value last(any)": picked("last_value"),
        "nth_value(any, INT32)": picked("nth_value"),
    }


ANALYTICS = frozenset(overloads(_rules(Window("", "", False), "")))


def analytic(name: str, arguments: Sequence[Value], window: Window, ignore_nulls: bool) -> Value:
    if not window.ordered:
        raise Refused(f"{name}() over a window without an order", ORDER_MATTERS)
    if name in ("ntile", "nth_value") and arguments and isinstance(count := arguments[-1].constant, int) and count < 1:
        raise Refused(f"{name}() of {count}", "give a number from 1")
    if any(each.type == OPEN for each in arguments):
        return Value(f"{name}({', '.join(each.sql for each in arguments)}) {window.over}", OPEN)
    return call(name, overloads(_rules(window, " IGNORE NULLS" * ignore_nulls))[name], arguments)
