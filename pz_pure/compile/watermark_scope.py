"""What only a parser can tell of a `watermark()` comparison: whose column it tests, and whether its value is fixed."""

from collections.abc import Sequence

from sqlglot import exp

from pz_pure.codes import Code
from pz_pure.compile.calls import watermark_mark
from pz_pure.plan.analysis import flatten, is_deterministic, is_plain, keeps_rows, parse, staging_tables
from pz_pure.problems import Place, Refusal
from pz_pure.project.model import WATERMARK
from pz_pure.sqltext import fold

_DATE_ARITHMETIC = (exp.DateAdd, exp.DateSub, exp.Date)


def check_expression(sql: str, at: Place) -> None:
    tree = parse(f"SELECT {sql}")
    nodes = list(tree.expressions[0].walk()) if tree and len(tree.expressions) == 1 else []
    columns = [node.name for node in nodes if isinstance(node, exp.Column)]
    if columns != [WATERMARK] or not all(
        is_deterministic(node) or isinstance(node, _DATE_ARITHMETIC) for node in nodes
    ):
        hint = "use one watermark(), constants, arithmetic, coalesce, least, greatest and date_trunc"
        raise Refusal(Code.BAD_WATERMARK, "the watermark's side of the comparison is not a fixed value", at, hint)


def group_by_read(sql: str, comparisons: Sequence[tuple[str, str, Place]]) -> list[list[int]]:
    """From each comparison's table and qualifier, the comparisons at each place where one of those tables is read."""
    tree = parse(sql)
    if tree is None:
        hint = "keep the watermark in a simple pipeline of its own, or declare `sync` in connections.yml"
        raise Refusal(Code.BAD_WATERMARK, "pz cannot analyse this query's use of watermark()", comparisons[0][2], hint)
    reads = []
    for table in staging_tables(tree):
        own = [
            (n, qualifier, at) for n, (name, qualifier, at) in enumerate(comparisons) if fold(name) == fold(table.name)
        ]
        if not own:
            continue
        select = table.parent.parent if isinstance(table.parent, exp.From | exp.Join) else None
        marks = set()
        if (
            isinstance(select, exp.Select)
            and is_plain(table)
            and keeps_rows(table, select)
            and not select.args.get("sample")
        ):
            parts = flatten(select.args["where"].this, exp.And) if select.args.get("where") else ()
            marks = {c.name for part in parts for c in part.find_all(exp.Column) if c.parent_select is select}
        reads.append(
            [
                n
                for n, qualifier, _ in own
                if watermark_mark(n) in marks and qualifier in ("", fold(table.alias_or_name))
            ]
        )
    for number, (_, _, at) in enumerate(comparisons):
        if sum(number in numbers for numbers in reads) != 1:
            hint = "put it in the WHERE of the SELECT that reads the source(), on the kept side of any join"
            raise Refusal(Code.BAD_WATERMARK, "the column compared with watermark() is not the entity's", at, hint)
    if [] in reads:
        hint = "read the whole table through a second entity with the same path"
        raise Refusal(
            Code.READERS_DISAGREE,
            "the entity is read here both with and without its watermark",
            comparisons[0][2],
            hint,
        )
    return reads
