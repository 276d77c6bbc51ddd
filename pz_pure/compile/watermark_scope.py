"""What only a parser can tell of a `watermark()` comparison: whose column it tests, and whether its value is fixed."""

import re
from collections.abc import Sequence

from sqlglot import exp

from pz_pure.codes import Code
from pz_pure.compile.calls import watermark_mark
from pz_pure.plan.analysis import flatten, is_plain, keeps_rows, parse, staging_tables
from pz_pure.problems import Place, Refusal
from pz_pure.project.model import WATERMARK
from pz_pure.sqltext import fold, meaning

_CHANGING = re.compile(
    r"now|today|(get_)?current_\w+|localtime(stamp)?|"
    r"transaction_timestamp|age|ago|random|uuid\w*|gen_random_uuid|nextval|currval|getvariable",
    re.IGNORECASE,
)


def check_expression(sql: str, at: Place) -> None:
    hint = "use one watermark() and constants, with arithmetic and functions that always give the same result"
    if word := next(filter(_CHANGING.fullmatch, meaning(sql)), None):
        raise Refusal(
            Code.BAD_WATERMARK, f"`{word}` makes the watermark's side of the comparison change by itself", at, hint
        )
    tree = parse(f"SELECT {sql}")
    if (
        not tree
        or [column.name for column in tree.find_all(exp.Column)] != [WATERMARK]
        or tree.find(exp.Table, exp.Subquery)
    ):
        raise Refusal(
            Code.BAD_WATERMARK, "the watermark's side of the comparison depends on more than the watermark", at, hint
        )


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
            raise Refusal(
                Code.BAD_WATERMARK,
                "this comparison does not filter the entity's own rows where they are read",
                at,
                hint,
            )
    if [] in reads:
        hint = "read the whole table through a second entity with the same path"
        raise Refusal(
            Code.READERS_DISAGREE,
            "the entity is read here both with and without its watermark",
            comparisons[0][2],
            hint,
        )
    return reads
