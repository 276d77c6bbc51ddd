"""The columns that an expression reads."""

import re

from sqlglot import exp

from pz_pure.plan.analysis import flatten
from pz_pure.review.lineage import slices
from pz_pure.review.lineage.model import How
from pz_pure.review.lineage.scopes import Aggregate, Scope
from pz_pure.review.lineage.shapes import Trace, mixed
from pz_pure.sqltext import COMMENT, fold

# sqlglot does not know that these functions of DuckDB's aggregate, or that those return several rows.
_AGGREGATES = {"arbitrary", "arg_max_nulls_last", "arg_min_nulls_last", "bitstring_agg", "combine_aggr", "count_star"}
_AGGREGATES |= {"decimal_average", "entropy", "favg", "fsum", "geomean", "geometric_mean", "histogram", "kahan_sum"}
_AGGREGATES |= {"histogram_exact", "json_group_array", "json_group_object", "json_group_structure", "kurtosis_pop"}
_AGGREGATES |= {"lttb", "mad", "mean", "product", "reservoir_quantile", "sem", "sum_no_overflow", "sumkahan", "wavg"}
_AGGREGATES |= {"variant_group_array", "variant_group_object", "weighted_avg"}
_SPREADING = {"unlist", "generate_subscripts", "regexp_split_to_table"}
_WRAPPERS = (exp.Filter, exp.IgnoreNulls, exp.RespectNulls, exp.WithinGroup)
_WITH_UNITS = (exp.DateDiff, exp.DateTrunc, exp.TimestampTrunc, exp.DateBin)
_COLON = re.compile(rf"(?:\s|{COMMENT})*:")
_NONE = frozenset[str]()


def _called(node: exp.Expr) -> str:
    return fold(node.name) if isinstance(node, exp.Anonymous) else ""


def is_aggregate(node: exp.Expr) -> bool:
    """sqlglot does not look up a function that is called as a method, as in `amount.sum()`."""
    name = _called(node)
    return name in _AGGREGATES or issubclass(exp.FUNCTION_BY_NAME.get(name.upper(), type(node)), exp.AggFunc)


def is_pattern(node: exp.Expr) -> bool:
    """Whether it stands for columns that are chosen as the query is bound."""
    counted = isinstance(node.parent, exp.Count) and not any(node.args.values())
    return isinstance(node, exp.Columns) or _called(node) == "columns" or (isinstance(node, exp.Star) and not counted)


def _path(node: exp.Expr) -> list[str] | None:
    """The parts of a column's name. Before a method, as in `t.k.upper()`, sqlglot leaves them bare."""
    if isinstance(node, exp.Column):
        return None if node.is_star else [part.name for part in node.parts]
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier):
        return (start := _path(node.this)) and [*start, node.expression.name]
    return [node.name] if isinstance(node, exp.Identifier) else None


def _is_label(node: exp.Expr) -> bool:
    """A word that names no column: a struct's key or field, a named argument, a type or a collation."""
    if isinstance(node.parent, exp.PropertyEQ | exp.Kwarg):
        return node.arg_key == "this" and not isinstance(node.parent.parent and node.parent.parent.parent, exp.ToMap)
    if isinstance(node.parent, exp.Dot | exp.Collate) and node.arg_key == "expression":
        return isinstance(node, exp.Identifier | exp.Column)
    return isinstance(node, exp.DataType) or node.arg_key == "alias"


def _is_lost_column(node: exp.Expr, sql: str) -> bool:
    """sqlglot takes the column in `date_trunc(grain, day)` for a keyword."""
    if not isinstance(node.parent, _WITH_UNITS) or node.arg_key not in ("unit", "zone"):
        return False
    word = re.escape(node.name)
    return isinstance(node, exp.Var | exp.Literal) and bool(
        re.search(rf'(?i)[(,]\s*"?{word}"?\s*[,)]', sql) and not re.search(f"(?i)'{word}'", sql)
    )


def value(node: exp.Expr, scope: Scope, bound: frozenset[str] = _NONE) -> Trace:
    """`bound` has the parameters of the lambdas around it."""
    while isinstance(node, exp.Paren | exp.Alias | exp.Ordered):
        node = node.this
    if (path := _path(node)) and fold(path[0]) not in bound:
        return scope.column(path)
    found, pending = list[Trace](), [node]
    while pending:
        part = pending.pop()
        if (trace := _leaf(part, scope, bound)) is None:
            pending += (child for child in part.iter_expressions() if not _is_label(child))
        else:
            found.append(trace)
    whole = mixed(found)
    if isinstance(node, exp.Cast | exp.DateTrunc | exp.TimestampTrunc) and isinstance(node.this, exp.Column):
        operand = value(node.this, scope, bound)
        return whole._replace(copy_of=operand.copy_of) if slices.keeps_groups(node, operand, scope) else whole
    # The newest value of a column is still one of its values.
    return whole._replace(copy_of=found[0].copy_of) if isinstance(node, exp.Max) else whole


def _arguments(node: exp.Expr, scope: Scope, bound: frozenset[str]) -> list[Trace]:
    return [value(child, scope, bound) for child in node.iter_expressions() if not _is_label(child)]


def _leaf(node: exp.Expr, scope: Scope, bound: frozenset[str]) -> Trace | None:
    """None for a node that reads just what its children read."""
    if path := _path(node):
        return Trace() if fold(path[0]) in bound else scope.column(path)
    if isinstance(node, exp.Literal | exp.Var):
        return scope.column([node.name.lower()]) if _is_lost_column(node, scope.around.sql) else Trace()
    if is_pattern(node) or isinstance(node, exp.Column):
        return scope.around.unknown("COLUMNS or a * inside an expression chooses the columns")
    if isinstance(node, exp.PositionalColumn | exp.Aliases | exp.Placeholder | exp.Parameter | exp.Table):
        return scope.around.unknown("a column is not given by its name")
    if isinstance(node, exp.Decode) and re.search(
        r"(?i)\bdecode\s*\((?:[^(),]|\([^()]*\))*,\s*[^'\s]", scope.around.sql
    ):
        return mixed([value(node.this, scope, bound), scope.around.unknown("decode()'s second argument is not traced")])
    if isinstance(node, exp.Query | exp.Values):
        shape = scope.query(node, scope)
        scope.consulted += shape.slices
        columns = Trace() if isinstance(node.parent, exp.Exists) else shape.everything()
        return mixed([columns, shape.rows, slices.meeting(node, [scope.joined, shape], same_rows=True)])
    if isinstance(node, exp.Lambda):
        # DuckDB's lambdas have a colon. sqlglot also takes JSON's arrow for one, as in `upper(doc -> 'name')`.
        if not _COLON.match(scope.around.sql, node.expressions[-1].meta.get("end", 0) + 1):
            return mixed(_arguments(node, scope, bound))
        return value(node.this, scope, bound | {fold(each.name) for each in node.expressions})
    if isinstance(node, exp.Comprehension):
        own = {fold(each.name) for key in ("expression", "position") if (each := node.args.get(key))}
        return mixed([value(node.args["iterator"], scope, bound), *_arguments(node, scope, bound | own)])
    if isinstance(node, exp.Explode | exp.Unnest) or _called(node) in _SPREADING:
        scope.rows.append(spread := mixed(_arguments(node, scope, bound)))
        return spread
    if isinstance(node, exp.Window):
        return _window(node, scope, bound)
    return _aggregate(node, scope, bound) if is_aggregate(node) else None


def _aggregate(call: exp.Expr, scope: Scope, bound: frozenset[str]) -> Trace:
    arguments = _arguments(call, scope, bound)
    values = arguments[0] if len(arguments) == 1 else mixed(arguments)
    if isinstance(call.parent, exp.Dot) and call.arg_key == "expression":  # `amount.sum()`
        values = mixed([values, value(call.parent.this, scope, bound)])
    mark = slices.combining(call, call.find(exp.Order), values, (), scope)
    scope.aggregates |= dict.fromkeys(mark.partials, Aggregate(values, slices.counts_repeats(call)))
    return mixed([values, mark])._replace(how=How.AGGREGATED, copy_of=values.copy_of)


def _window(window: exp.Window, scope: Scope, bound: frozenset[str]) -> Trace:
    call, read = window.this, list[Trace]()
    while isinstance(call, _WRAPPERS):
        read += [value(call.expression, scope, bound)] if call.expression else []
        call = call.this
    specs: list[exp.Expr] = [window]
    while (base := scope.windows.get(fold(specs[-1].alias))) and len(specs) <= len(scope.windows):
        specs.append(base)
    within = [value(key, scope, bound) for spec in specs for key in spec.args.get("partition_by") or ()]
    read += (value(spec.args[key], scope, bound) for spec in specs for key in ("order", "spec") if spec.args.get(key))
    arguments = _arguments(call, scope, bound)
    order = next((spec.args["order"] for spec in specs if spec.args.get("order")), None)
    if isinstance(call, slices.RANKS):
        sorting = [(value(key, scope, bound), key) for key in order.expressions] if order else []
        mark = slices.ranking(call, sorting, within, scope)
    else:
        mark = slices.combining(call, order, arguments[0] if arguments else Trace(), within, scope)
    return mixed([*arguments, *within, *read, mark])._replace(how=How.AGGREGATED)


def require(condition: exp.Expr, scope: Scope) -> None:
    """Reads a filter, or a join's condition."""
    for part in flatten(condition, exp.And):
        if isinstance(part, exp.EQ | exp.NullSafeEQ):
            scope.matched.append(pair := (value(part.this, scope), value(part.expression, scope)))
            scope.rows += pair
        else:
            scope.rows.append(value(part, scope))
