"""How a translation says no."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import ErrorLevel, exp

from pz_pure.sqltext import tokens

REWRITE = "rewrite it with what docs/spark-sql.md lists, or run this project on DuckDB"


class Refused(Exception):
    def __init__(self, construct: str, hint: str = REWRITE, line: int | None = None) -> None:
        super().__init__(construct)
        self.construct, self.hint, self.line = construct, hint, line


@contextmanager
def located(node: exp.Expr) -> Iterator[None]:
    """Gives a refusal the line of the innermost node that has one."""
    try:
        yield
    except Refused as refused:
        refused.line = refused.line or min((n.meta["line"] for n in node.walk() if "line" in n.meta), default=None)
        raise


def shown(node: exp.Expr) -> str:
    """Its first words. A long string is left out whole, since a secret that is cut short could not be masked."""
    sql = node.sql("duckdb", comments=False, unsupported_level=ErrorLevel.IGNORE)
    end = max((word.end for word in tokens(sql) if word.end <= 60), default=0)
    return f"`{sql[:end]}{' …' * (end < len(sql))}`"


def only(node: exp.Expr, *understood: str) -> None:
    """Refuses a node that has any other part, so that no clause is ever ignored."""
    for key, part in node.args.items():
        if part and key not in understood:
            first = part[0] if isinstance(part, list) else part
            with located(first if isinstance(first, exp.Expr) else node):
                raise Refused(f"{key.strip('_').replace('_', ' ').upper()} in {shown(node)}")
