"""A FROM clause: tables, subqueries and table functions, and the joins between them."""

from dataclasses import replace

from sqlglot import exp

from pz_pure.review.lineage import slices
from pz_pure.review.lineage.expressions import require, value
from pz_pure.review.lineage.model import OTHERS, How, Input
from pz_pure.review.lineage.scopes import HIDDEN, Scope
from pz_pure.review.lineage.shapes import Field, Opaque, Shape, Trace, either, mixed, slices_of
from pz_pure.sqltext import fold

_FILES = ("read_", "parquet_", "glob", "duckdb_", "pragma_")


def read_from(first: exp.Expr, joins: list[exp.Join], scope: Scope) -> Shape:
    """Each relation sees those before it, as DuckDB makes a join lateral where it has to."""
    before, listed, shape = scope.joined, Shape(), _relation(first, scope)
    for join in (*(first.args.get("joins") or ()), *joins):
        scope.joined = _beside(before, _beside(listed, shape))
        relations, sliced, read = dict(scope.relations), len(scope.sliced), len(scope.rows)
        right = read_from(join.this, [], scope)
        if not any(join.args.get(key) for key in ("kind", "method", "on", "using")):  # A comma binds last.
            listed, shape = _beside(listed, shape), right
            continue
        scope.padded += slices.padding(join, (shape, scope.rows[:read]), (right, scope.rows[read:]))
        read, shape = len(scope.rows), _join(shape, right, join, listed, scope)
        if join.kind == "SEMI" and right.slices:
            scope.consulted += right.slices
            scope.narrowing.append(mixed(scope.rows[read:]))
        if join.kind in ("SEMI", "ANTI"):
            scope.relations = relations
            scope.sliced[sliced:] = scope.sliced[sliced:] if sliced else []
    return _beside(listed, shape)


def _beside(left: Shape, right: Shape) -> Shape:
    return Shape(left.fields + right.fields, slices=slices_of([left, right]))


def _join(left: Shape, right: Shape, join: exp.Join, listed: Shape, scope: Scope) -> Shape:
    using = [each.name for each in join.args.get("using") or ()]
    if join.method == "NATURAL":
        if left.others or right.others:
            raise Opaque("a NATURAL JOIN matches columns that are not known")
        using = [each.name for each in left.fields if fold(each.name) in right.named]
    if condition := join.args.get("on"):
        scope.joined = _beside(_beside(left, right), listed)
        require(condition, scope)
    for name in using:
        ours, theirs = left.find(name), right.find(name)
        if ours is None or theirs is None or "${" in name:
            raise Opaque(f"pz finds no column '{name}' to join on")
        scope.matched.append((ours, theirs))
        scope.rows += (ours, theirs)
        merged = {"RIGHT": theirs, "FULL": either([ours, theirs])}.get(join.side, ours)
        if (own := left.named.get(fold(name))) is None:
            left = replace(left, fields=(Field(name, merged), *left.dropping(name).fields))
        else:
            left = replace(left, fields=tuple(f._replace(trace=merged) if f is own else f for f in left.fields))
        right = right.dropping(name)
    return left if join.kind in ("SEMI", "ANTI") else _beside(left, right)


def _relation(node: exp.Expr, scope: Scope) -> Shape:
    if node.args.get("pivots"):
        raise Opaque("PIVOT and UNPIVOT are not traced")
    inner = node.this if isinstance(node, exp.Subquery | exp.Lateral | exp.Table) else node
    if isinstance(node, exp.Subquery) and (isinstance(inner, exp.Table) or _is_join(inner)):
        if node.alias:
            raise Opaque("a join in brackets has a name of its own")
        return read_from(inner, [], scope)
    name, columns = node.alias, node.alias_column_names
    if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
        shape, name = _table(node, scope), name or node.name
    elif isinstance(inner, exp.Query | exp.Values | exp.Pivot | exp.Summarize | exp.Describe):
        shape = scope.query(inner, scope)
    else:
        shape = _function(inner, node, scope)
    shape = shape.renamed(columns)
    shape = replace(shape, fields=tuple(each._replace(table=fold(name)) for each in shape.fields))
    scope.relations[fold(name)] = shape
    scope.rows.append(shape.rows)
    scope.sliced += [shape] if shape.slices else []
    return shape


def _is_join(node: exp.Expr) -> bool:
    return isinstance(node, exp.Subquery) and bool(node.args.get("joins"))


def _unknown(trace: Trace) -> Shape:
    return Shape((Field(OTHERS, trace),), trace)


def _outside() -> Shape:
    return _unknown(Trace(frozenset([Input("", None, "it is read without source() or ref()")]), How.COPIED))


def _table(table: exp.Table, scope: Scope) -> Shape:
    if any("${" in part.name for part in table.parts):
        return _unknown(scope.around.unknown(HIDDEN))
    return (None if table.db else scope.ctes.get(fold(table.name))) or scope.around.table(table) or _outside()


def _function(call: exp.Expr, node: exp.Expr, scope: Scope) -> Shape:
    if not isinstance(call, exp.Unnest | exp.Explode | exp.GenerateSeries):
        name = call.sql("duckdb", comments=False).partition("(")[0].lower()
        return _outside() if name.startswith(_FILES) else _unknown(scope.around.unknown(f"{name}() is not traced"))
    trace = mixed(value(each, scope) for each in call.iter_expressions() if each.arg_key not in ("alias", "offset"))
    own = "range" if call.args.get("is_end_exclusive") else "generate_series"
    fields = [Field(node.alias or (own if isinstance(call, exp.GenerateSeries) else "unnest"), trace)]
    if counter := call.args.get("offset") or node.args.get("ordinality"):
        fields.append(Field(counter.name if isinstance(counter, exp.Identifier) else "ordinality", trace))
    return Shape(tuple(fields), trace)
