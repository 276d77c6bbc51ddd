"""The dry compile's decisions: what can be bound before any data arrives, and where an SQL error points."""

import re

from pz_pure.codes import Code
from pz_pure.compile.manifest import Check, Node, Pipeline, SinkWrite, SourceLoad
from pz_pure.compile.query import source_line
from pz_pure.problems import Place, Problem, suggest
from pz_pure.sqltext import fold, meaning


def columns_depend_on_data(sql: str) -> bool:
    return "pivot" in sql.lower() and not {"pivot", "pivot_wider"}.isdisjoint(word.lower() for word in meaning(sql))


def place_of(node: Node, line: int | None) -> Place:
    """Where the user wrote a line of a node's SQL."""
    match node.work:
        case Pipeline(sql, origin, inlined):
            if line is None:
                return Place(origin.file, 1)
            text = str.__str__(sql)
            for ephemeral in inlined:
                lines = text.split("\n")
                opening = next(n for n, each in enumerate(lines, 1) if f"__pz_cte__{ephemeral.name} AS (" in each)
                if opening < line <= opening + ephemeral.template.strip().count("\n") + 1:
                    return Place(
                        ephemeral.file, source_line(ephemeral.template, "\n".join(lines[opening:]), line - opening)
                    )
            return Place(origin.file, source_line(origin.template, text, line))
        case Check(_, check):
            return check.at
        case SourceLoad(at=at) | SinkWrite(at=at):
            return at


def sql_problem(node: Node, message: str, line: int | None) -> Problem:
    first, *rest = message.strip().split("\n")
    near = re.search(r'Candidate bindings:[ :]*"([^"]+)"|Did you mean "([^"]+)"', message)
    hint = "correct the check" if isinstance(node.work, Check) else "correct the SQL"
    if near:
        hint = f"did you mean {(near[1] or near[2]).removeprefix('checked.')}?"
    elif rest and rest[0].strip() and "Candidate" not in rest[0]:
        first += f" {rest[0].strip()}"
    return Problem(Code.BAD_SQL, f"{node.name}: {first}", place_of(node, line), hint)


def column_problems(node: Node, columns: list[str]) -> list[Problem]:
    """What a pipeline's sidecar, or a sink, says of columns that the pipeline does not return."""
    named: list[tuple[Code, str, Place]] = []
    match node.work:
        case Pipeline(_, origin):
            named = [(Code.UNKNOWN_REDACTION, name, at) for name, at in origin.sidecar.redacted]
        case SinkWrite(write=write):
            named = [(Code.BAD_PARTITION_BY, name, write.options.at("partition_by")) for name in write.partition_by]
            named += [(Code.MERGE_WITHOUT_KEYS, name, write.options.at("keys")) for name in write.keys]
            named += [(Code.NO_LATEST_ROW, name, write.options.at("order_by")) for name in write.order_by]
    return [
        Problem(code, f"the pipeline returns no column '{name}'", at, suggest(name, columns))
        for code, name, at in named
        if fold(name) not in map(fold, columns)
    ]
