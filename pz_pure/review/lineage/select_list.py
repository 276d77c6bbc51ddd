"""A select list: its stars expanded, and each column named."""

from dataclasses import replace

from sqlglot import exp

from pz_pure.review.lineage.expressions import is_pattern, value
from pz_pure.review.lineage.model import OTHERS
from pz_pure.review.lineage.scopes import Scope
from pz_pure.review.lineage.shapes import Field, Opaque, Shape, mixed
from pz_pure.sqltext import fold

_STRUCT = "a struct's fields are not known"


def fields_of(item: exp.Expr, scope: Scope) -> tuple[Field, ...]:
    if isinstance(item, exp.Star):
        return _star(item, scope.joined, scope)
    if isinstance(item, exp.Column | exp.Dot) and isinstance(item.args.get("expression", item.this), exp.Star):
        if isinstance(item, exp.Dot):
            return (Field(OTHERS, value(item.this, scope).doubted(_STRUCT)),)
        *path, _ = (part.name for part in item.parts)
        if (relation := scope.relation(path[-1])) and fold(".".join(path[:-1])) in ("", "staging"):
            return _star(item.this, relation, scope)
        return (Field(OTHERS, mixed([scope.column(path)]).doubted(_STRUCT)),)
    trace, bare = value(item, scope), item.unalias()
    while isinstance(bare, exp.Paren):
        bare = bare.this
    if isinstance(bare, exp.Explode) and (bare.expressions or not item.alias):
        return (Field(OTHERS, trace.doubted("unnest() without an alias, or a recursive one, names its own columns")),)
    if any(map(is_pattern, bare.walk(prune=lambda node: isinstance(node, exp.Query)))):
        return (Field(OTHERS, trace),)
    if isinstance(item, exp.Alias):
        scope.aliases[fold(item.alias)] = trace
        return (Field(item.alias or '""', trace, exact="${" not in item.alias),)
    if isinstance(bare, exp.Column) and bare.name:
        return (Field(OTHERS if "${" in bare.name else bare.name, trace),)
    return (Field(item.sql("duckdb", comments=False, normalize_functions="lower"), trace, exact=False),)


def _star(star: exp.Expr, shape: Shape, scope: Scope) -> tuple[Field, ...]:
    used = {key: items for key, items in star.args.items() if items}
    listed = [part for key in ("except_", "replace", "rename") for part in used.pop(key, ())]
    if used or any("${" in part.output_name for part in listed):
        raise Opaque("a * chooses its columns by a pattern, or from the environment")
    for column in star.args.get("except_") or ():
        shape = shape.dropping(column.name, fold(column.text("table")))
    for item in star.args.get("replace") or ():
        shape = _swapped(shape, item.alias, "", Field(item.alias, value(item.this, scope)))
    # All are looked up first, since two columns may trade names.
    renames = [(item.this, item.alias) for item in star.args.get("rename") or ()]
    traces = [scope.column([part.name for part in old.parts]) for old, _ in renames]
    for number, ((old, _), trace) in enumerate(zip(renames, traces, strict=True)):
        shape = _swapped(shape, old.name, fold(old.table), Field(f"\0{number}", trace))
    names = {f"\0{number}": new for number, (_, new) in enumerate(renames)}
    return tuple(each._replace(name=names[each.name]) if each.name in names else each for each in shape.fields)


def _swapped(shape: Shape, name: str, table: str, new: Field) -> Shape:
    places = [at for at, f in enumerate(shape.fields) if fold(f.name) == fold(name) and table in ("", f.table)]
    if places[1:]:
        raise Opaque(f"a * changes '{name}', which more than one table has")
    at, fields = (places or [0])[0], shape.dropping(name, table).fields
    return replace(shape, fields=(*fields[:at], new, *fields[at:]))
