"""What a pipeline's SQL needs from the tables it reads. Only an allow-list of syntax is trusted.

DuckDB always runs the user's own text. Where this module is unsure, the answer is "everything".
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import SqlglotError

from pz_pure.plan.needs import Analysis, Need, RowWise
from pz_pure.plan.predicate import Combine, Compare, Constant, Predicate, combine
from pz_pure.sqltext import fold, meaning

_DIALECT = DuckDB()
_CLAUSES = {"expressions", "from_", "joins", "where", "group", "having", "qualify", "order", "limit", "offset"}
_CLAUSES |= {"distinct", "windows", "with_"}
_STRUCTURE = (
    *(exp.From, exp.Join, exp.Where, exp.Group, exp.Having, exp.Qualify, exp.Order, exp.Ordered, exp.Limit, exp.Offset),
    *(exp.Distinct, exp.Window, exp.WindowSpec, exp.Filter, exp.Rollup, exp.Cube, exp.GroupingSets, exp.IgnoreNulls),
    *(exp.Table, exp.TableAlias, exp.Tuple, exp.Bracket, exp.Slice),
)
_SCALARS = (
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null, exp.Alias, exp.Paren, exp.Star, exp.Var),
    *(exp.DataType, exp.DataTypeParam, exp.Interval, exp.Not, exp.Neg, exp.In, exp.Between),
)
_DETERMINISTIC = (
    *(exp.And, exp.Or, exp.Add, exp.Sub, exp.Mul, exp.Div, exp.IntDiv, exp.Mod, exp.DPipe, exp.Is, exp.Like, exp.ILike),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Case, exp.If),
    *(exp.Cast, exp.Coalesce, exp.Nullif, exp.Greatest, exp.Least, exp.Abs, exp.Round, exp.Floor, exp.Ceil, exp.Pow),
    *(exp.Lower, exp.Upper, exp.Trim, exp.Length, exp.Substring, exp.Left, exp.Right, exp.Concat, exp.ConcatWs),
    *(exp.Replace, exp.SplitPart, exp.StartsWith, exp.Contains, exp.RegexpReplace, exp.RegexpExtract, exp.MD5),
    *(exp.Extract, exp.Year, exp.Month, exp.Day, exp.DateTrunc, exp.TimestampTrunc, exp.TimeToStr, exp.StrToTime),
)
_OPERATORS: dict[type[exp.Expr], str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">"}
_OPERATORS |= {exp.GTE: ">=", exp.Like: "LIKE"}
_MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_TIMES = {exp.DType.DATE: "DATE", exp.DType.TIMESTAMP: "TIMESTAMP", exp.DType.TIMESTAMPNTZ: "TIMESTAMP"}
_TIMES[exp.DType.TIMESTAMPTZ] = "TIMESTAMPTZ"
_Operator = Literal["=", "<>", "<", "<=", ">", ">=", "LIKE"]
_DEEPEST_FILTER = 50


def parse(sql: str) -> exp.Expr | None:
    try:
        (tree,) = _DIALECT.parse(sql)
    except (SqlglotError, RecursionError, ValueError):
        return None
    return tree


def staging_tables(tree: exp.Expr) -> Iterator[exp.Table]:
    return (table for table in tree.find_all(exp.Table) if fold(table.db) == "staging" and not table.catalog)


def analyse(sql: str) -> Analysis:
    """SQL that sqlglot cannot parse reads nothing, as far as this analysis can tell."""
    if (tree := parse(sql)) is None:
        return Analysis({}, None)
    needs: dict[str, tuple[Need, ...]] = {}
    # The two lexers differ on rarer strings and numbers, so a constant is pushed only if ours saw it too.
    words = frozenset(meaning(sql))
    for table in staging_tables(tree):
        needs[fold(table.name)] = (*needs.get(fold(table.name), ()), _need(table, words))
    return Analysis(needs, _row_wise(tree) if len(needs) == 1 else None)


def _used(node: exp.Expr) -> set[str]:
    return {key for key, value in node.args.items() if value}


def _own_nodes(select: exp.Select) -> Iterator[exp.Expr]:
    """Everything in the SELECT except its common table expressions, which cannot see its tables."""
    for child in select.iter_expressions():
        if not isinstance(child, exp.With):
            yield from child.walk()


def is_plain(table: exp.Expr) -> bool:
    alias = table.args.get("alias")
    return (
        isinstance(table, exp.Table)
        and isinstance(table.this, exp.Identifier)
        and _used(table) <= {"this", "db", "alias"}
        and (alias is None or _used(alias) == {"this"})
    )


def _is_trusted(node: exp.Expr) -> bool:
    if isinstance(node, exp.Table):
        return is_plain(node)
    if isinstance(node, exp.Column) and fold(node.name) == "rowid":
        return False
    if isinstance(node, exp.Columns | exp.Dot) or (isinstance(node, exp.Anonymous) and fold(node.name) == "columns"):
        return False
    return isinstance(node, (*_SCALARS, *_STRUCTURE, exp.Func, exp.Binary))


def _need(table: exp.Table, words: frozenset[str]) -> Need:
    select = table.parent.parent if isinstance(table.parent, exp.From | exp.Join) else None
    if not isinstance(select, exp.Select) or not _used(select) <= _CLAUSES:
        return Need()
    nodes = list(_own_nodes(select))
    if not all(map(_is_trusted, nodes)):
        return Need()
    relations = [fold(node.alias_or_name) for node in nodes if isinstance(node, exp.Table)]
    if len(set(relations)) < len(relations):
        return Need()
    scope = _Scope(fold(table.alias_or_name), relations, words)
    where = select.args.get("where")
    conjuncts = list(flatten(where.this, exp.And)) if where else []
    conjuncts = [part for part in conjuncts if part != exp.true()]
    pushed = [p for part in conjuncts if (p := scope.predicate(part, 0))] if keeps_rows(table, select) else []
    aliases = frozenset(fold(node.alias) for node in nodes if isinstance(node, exp.Alias))
    return Need(scope.columns(nodes), combine("AND", pushed), len(pushed) == len(conjuncts), aliases)


def flatten(node: exp.Expr, connector: type[exp.Expr]) -> Iterator[exp.Expr]:
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Paren):
            pending.append(node.this)
        elif isinstance(node, connector):
            pending += (node.expression, node.this)
        else:
            yield node


def keeps_rows(table: exp.Expr, select: exp.Select) -> bool:
    """Whether no join pads the table with NULLs, or looks at its rows without passing them on."""
    joins = select.args.get("joins") or []
    if any(join.method not in ("", "NATURAL") for join in joins):
        return False
    own = next((index for index, join in enumerate(joins) if join.this is table), -1)
    if own >= 0 and (joins[own].side not in ("", "RIGHT") or joins[own].kind not in ("", "INNER", "CROSS", "OUTER")):
        return False
    return all(join.side in ("", "LEFT") for join in joins[own + 1 :])


class _Scope(NamedTuple):
    alias: str
    relations: list[str]
    words: frozenset[str]

    def columns(self, nodes: list[exp.Expr]) -> frozenset[str] | None:
        names = set()
        for node in nodes:
            if isinstance(node, exp.Join) and (node.method or node.args.get("using")):
                return None
            if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Column):
                if not isinstance(node.parent, exp.Count) or _used(node):
                    return None
            elif isinstance(node, exp.Column):
                first, *rest = (fold(part.name) for part in node.parts)
                if (rest and first not in self.relations) or (not rest and self.relations != [self.alias]):
                    return None
                if first == self.alias and (not rest or isinstance(node.this, exp.Star)):
                    return None
                if first == self.alias or not rest:
                    names.add(rest[0] if rest else first)
        return frozenset(names)

    def _column(self, node: exp.Expr) -> str | None:
        if not isinstance(node, exp.Column) or not isinstance(node.this, exp.Identifier) or node.db:
            return None
        mine = fold(node.table) == self.alias if node.table else self.relations == [self.alias]
        return fold(node.name) if mine else None

    def _constant(self, node: exp.Expr) -> Constant | None:
        match node:
            case exp.Boolean():
                return Constant("boolean", "true" if node.this else "false")
            case exp.Literal() if node.is_string:
                return Constant("text", node.this) if "'" + node.this.replace("'", "''") + "'" in self.words else None
            case exp.Literal() if node.this in self.words and re.fullmatch(r"[0-9]+(\.[0-9]+)?", node.this):
                return Constant("number", node.this)
            case exp.Neg() if isinstance(node.this, exp.Literal) and (inner := self._constant(node.this)):
                return Constant("number", f"-{inner.text}") if inner.kind == "number" else None
            case exp.Cast() if type(node) is exp.Cast and node.to.this in _TIMES and not node.to.expressions:
                if (inner := self._constant(node.this)) and inner.kind == "text":
                    return Constant(cast("Literal['DATE']", _TIMES[node.to.this]), inner.text)
        return None

    def _compare(self, subject: exp.Expr, operator: str, operands: list[exp.Expr]) -> Predicate | None:
        column = self._column(subject)
        values = tuple(value for operand in operands if (value := self._constant(operand)))
        return Compare(column, cast(_Operator, operator), values) if column and len(values) == len(operands) else None

    def predicate(self, node: exp.Expr, depth: int) -> Predicate | None:
        """The same test as `node`, or None."""
        parts: list[Predicate | None]
        match node:
            case _ if depth > _DEEPEST_FILTER:
                return None
            case exp.Paren():
                return self.predicate(node.this, depth + 1)
            case exp.Not():
                return Combine("NOT", (inner,)) if (inner := self.predicate(node.this, depth + 1)) else None
            case exp.And() | exp.Or():
                parts = [self.predicate(part, depth + 1) for part in flatten(node, type(node))]
            case exp.Between() if _used(node) == {"this", "low", "high"}:
                parts = [self._compare(node.this, op, [node.args[end]]) for op, end in ((">=", "low"), ("<=", "high"))]
            case exp.In() if _used(node) == {"this", "expressions"}:
                return self._compare(node.this, "IN", node.expressions)
            case _ if _used(node) - {"negate"} != {"this", "expression"}:
                return None
            case _:
                test = self._binary(node)
                return Combine("NOT", (test,)) if test and node.args.get("negate") else test
        whole = [part for part in parts if part]
        return combine("OR" if isinstance(node, exp.Or) else "AND", whole) if len(whole) == len(parts) else None

    def _binary(self, node: exp.Expr) -> Predicate | None:
        if isinstance(node, exp.Is) and isinstance(node.expression, exp.Null):
            return self._compare(node.this, "IS NULL", [])
        if (operator := _OPERATORS.get(type(node))) is None:
            return None
        mirrored = self._compare(node.expression, _MIRRORED[operator], [node.this]) if operator in _MIRRORED else None
        return mirrored or self._compare(node.this, operator, [node.expression])


def _is_deterministic(node: exp.Expr) -> bool:
    """Whether it gives the same for the same row, and looks at no other."""
    # DuckDB reads some bare words, such as `localtime`, as calls.
    if isinstance(node, exp.Column) and re.fullmatch(r"current_\w+|localtime(stamp)?", fold(node.name)):
        return False
    return isinstance(
        node, (*_SCALARS, *_DETERMINISTIC, exp.From, exp.Where, exp.Table, exp.TableAlias)
    ) and _is_trusted(node)


def _row_wise(tree: exp.Expr) -> RowWise | None:
    if not isinstance(tree, exp.Select) or not _used(tree) <= {"expressions", "from_", "where"}:
        return None
    if not all(map(_is_deterministic, _own_nodes(tree))):
        return None
    stars = [item.this if isinstance(item, exp.Column) else item for item in tree.expressions if item.is_star]
    names = [fold(item.alias_or_name) for item in tree.expressions if isinstance(item, exp.Alias | exp.Column)]
    named = not stars and len(set(names)) == len(tree.expressions)
    return RowWise(
        bool(tree.args.get("where")), any(not _used(star) for star in stars), frozenset(names) if named else None
    )
