"""A pipeline's sidecar: materialization, tags, redaction marks and checks."""

import re
from typing import Literal, cast

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Scalar, is_null
from pz_pure.options import Option, Options, Schema, as_map, read_options
from pz_pure.problems import Place, Problem, Refusal, suggest
from pz_pure.project.model import (
    AcceptedValues,
    CheckRule,
    CustomSql,
    Freshness,
    NotNull,
    RowCount,
    Rule,
    Sidecar,
    Unique,
)
from pz_pure.project.quarantine import MAX_REJECTS, most_rejects
from pz_pure.sqltext import fold

SIDECAR = (
    Option("pipeline", "text", "the SQL file's name without `.sql`", required=True),
    Option(
        "materialization",
        "text",
        "unset, pz makes a table unless a view saves copying a large input",
        choices=("table", "view", "ephemeral"),
        code=Code.BAD_MATERIALIZATION,
    ),
    Option("tags", "names", "labels for `--select tag:NAME`"),
    Option("columns", "list", "entries of `name` and `redact: true`, which hides a column in samples and previews"),
    Option("checks", "list", "the checks", code=Code.BAD_CHECK),
    Option("tests", "list", "the [unit tests](unit-tests.md)", code=Code.BAD_TEST),
)
EVERY_CHECK = (
    Option("on_fail", "text", "what a failure does", "block", choices=("block", "alarm", "warn", "quarantine")),
    MAX_REJECTS,
    Option("sample_values", "boolean", "whether to show offending rows; unset, `engine.check_samples` decides"),
)
_COLUMNS = (Option("columns", "names", "the columns to check", required=True, minimum=1),)
_COLUMN = Option("column", "text", "the column to check", required=True)
CHECKS: dict[str, Schema] = {
    "not_null": _COLUMNS,
    "unique": _COLUMNS,
    "row_count": (Option("min", "integer", "fewest rows", minimum=0), Option("max", "integer", "most rows", minimum=0)),
    "freshness": (_COLUMN, Option("max_age", "duration", "how old the newest value may be", required=True, minimum=1)),
    "accepted_values": (_COLUMN, Option("values", "list", "the values allowed", required=True)),
    "custom_sql": (
        Option("name", "text", "lower-case letters, digits and underscores", required=True),
        Option("sql", "text", "a query that returns the offending rows; it is not a template", required=True),
    ),
}
MARK = (Option("name", "text", "the column", required=True), Option("redact", "boolean", "hide its values", False))


def read_sidecar(doc: Doc, check_samples: bool, found: list[Problem]) -> tuple[str | None, Sidecar]:
    """The name of the pipeline that the sidecar belongs to, and its content."""
    top = read_options(as_map(doc, "a sidecar", Code.BAD_YAML, found), SIDECAR, "a sidecar", Code.BAD_YAML, found)
    checks: dict[object, CheckRule] = {}
    for item in top.elements("checks"):
        try:
            check = _check(item, check_samples, found)
        except Refusal as refusal:
            found.append(refusal.problem)
            continue
        if check is not None:
            identity = check.type, check.rule.name if isinstance(check.rule, CustomSql) else check.rule
            if checks.setdefault(identity, check) is not check:
                hint = f"remove or rename it; the first is on line {checks[identity].at.line}"
                found.append(Problem(Code.BAD_CHECK, f"this {check.type} check is repeated", item.at, hint))
    materialization = cast("Literal['table', 'view', 'ephemeral'] | None", top.text("materialization"))
    for check in checks.values() if materialization == "view" else ():
        if check.max_rejects is not None:
            found.append(Problem(Code.BAD_QUARANTINE, "no row can be taken out of a view", check.at, "make it a table"))
    sidecar = Sidecar(top.at("pipeline"), materialization, top.names("tags"), _marks(top, found), (*checks.values(),))
    return top.text("pipeline"), sidecar._replace(tests=top.elements("tests"))


def _marks(top: Options, found: list[Problem]) -> tuple[tuple[str, Place], ...]:
    what = "an entry of columns"
    marks: dict[str, Options] = {}
    for item in top.elements("columns"):
        mark = read_options(as_map(item, what, Code.BAD_YAML, found), MARK, what, Code.BAD_YAML, found)
        if (name := mark.text("name")) and marks.setdefault(fold(name), mark) is not mark:
            found.append(Problem(Code.BAD_YAML, f"column '{name}' is listed twice", item.at, "keep one entry"))
    return tuple((name, mark.doc.at) for name, mark in marks.items() if mark.flag("redact"))


def _check(item: Doc, check_samples: bool, found: list[Problem]) -> CheckRule | None:
    shared = [option.name for option in EVERY_CHECK]
    kinds = item.without(*shared).entries if isinstance(item, Entries) else ()
    if not isinstance(item, Entries) or len(kinds) != 1:
        hint = "write it like `- not_null: [id]`, and indent a check's options under its type"
        raise Refusal(Code.BAD_CHECK, "a check must be a map with one key, its type", item.at, hint)
    at, kind, body = kinds[0]
    if kind not in CHECKS:
        raise Refusal(Code.BAD_CHECK, f"unknown check type '{kind}'", at, suggest(kind, CHECKS))
    if CHECKS[kind] is _COLUMNS and not isinstance(body, Entries):
        body = Entries(at, (Entry(at, "columns", body),))
    before, what = len(found), f"the {kind} check"
    entries = as_map(body, what, Code.BAD_CHECK, found).entries + item.only(*shared).entries
    options = read_options(Entries(at, entries), CHECKS[kind] + EVERY_CHECK, what, Code.BAD_CHECK, found)
    if len(found) > before:
        return None
    samples = options.flag("sample_values") if "sample_values" in options.values else check_samples
    if (most := most_rejects(options, "on_fail", found)) is not None and kind in ("row_count", "freshness"):
        message = f"{kind} judges the whole table, so it has no row to quarantine"
        raise Refusal(Code.BAD_QUARANTINE, message, options.at("on_fail"), "use block, alarm or warn")
    return CheckRule(kind, _rule(kind, options, at), options.text("on_fail") or "", samples, at, most)


def _rule(kind: str, options: Options, at: Place) -> Rule:
    column = options.text("column") or ""
    match kind:
        case "not_null":
            return NotNull(options.names("columns"))
        case "unique":
            return Unique(options.names("columns"))
        case "row_count":
            least, most = options.integer("min"), options.integer("max")
            if (least is None and most is None) or (most is not None and (least or 0) > most):
                raise Refusal(Code.BAD_CHECK, "row_count needs min, max or both", at, "set them so that min <= max")
            return RowCount(least, most)
        case "freshness":
            written = next(e.value.text for e in options.doc.only("max_age").entries if isinstance(e.value, Scalar))
            return Freshness(column, options.integer("max_age") or 0, written)
        case "accepted_values":
            items = options.elements("values")
            values = tuple(item.text for item in items if isinstance(item, Scalar) and not is_null(item))
            if not values or len(values) < len(items):
                hint = "list text, numbers or booleans; NULL always passes, so use not_null for it"
                raise Refusal(
                    Code.BAD_CHECK, "accepted_values needs a list of plain values", options.at("values"), hint
                )
            return AcceptedValues(column, values)
    name, sql = options.text("name") or "", options.text("sql") or ""
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or not sql.strip():
        hint = "start the name with a letter, use only a-z, 0-9 and _, and give a query"
        raise Refusal(Code.BAD_CHECK, "custom_sql needs a valid name and a query", at, hint)
    return CustomSql(name, sql)
