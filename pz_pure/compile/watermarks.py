"""`watermark()` comparisons become bounds on their source.

The engine applies the bounds as the source lands, where it can also keep the rows that a watermark cannot order. So in
the pipeline each comparison becomes `true`. That is sound only if every read of the table has the same comparisons, as
top-level conditions of its own WHERE clause; anything else is refused.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.compile.calls import EntityCall, source_table, watermark_mark
from pz_pure.hidden import Hidden, HiddenText
from pz_pure.problems import Place, Refusal
from pz_pure.project.model import WATERMARK, Bound
from pz_pure.sqltext import Token, fold, tokens

_ENDS = {"group", "having", "qualify", "window", "order", "limit", "offset", "fetch", "using"}
_ENDS |= {"union", "except", "intersect"}
_MIRRORED = {">": "<", ">=": "<=", "<": ">", "<=": ">="}
_NOT_SCALAR = {"=", "==", "<>", "!=", "not", "is", "in", "between", "like", "or"}
_FORM = "write it as a condition of its own, joined by AND: WHERE column > {{ watermark('connection', 'entity') }}"


class Comparison(NamedTuple):
    table: str
    qualifier: str
    column: str
    bound: Bound
    stop: str | None
    at: Place


def lift(sql: str, calls: Sequence[EntityCall]) -> tuple[str, list[list[Comparison]]]:
    """The query with its comparisons made true, and the comparisons at each place where it reads a table."""
    from pz_pure.compile.watermark_scope import check_expression, group_by_read

    text, found = _lifted(str.__str__(sql), calls)
    for comparison in found:
        check_expression(comparison.bound.sql, comparison.at)
    reads = group_by_read(str.__str__(sql), [(c.table, c.qualifier, c.at) for c in found])
    if isinstance(sql, Hidden):
        shown, twins = _lifted(sql.shown, calls)
        text = HiddenText.of(text, shown)
        found = [
            real._replace(bound=real.bound._replace(sql=HiddenText.of(real.bound.sql, twin.bound.sql)))
            for real, twin in zip(found, twins, strict=True)
        ]
    return text, [[found[number] for number in numbers] for numbers in reads]


def _lifted(sql: str, calls: Sequence[EntityCall]) -> tuple[str, list[Comparison]]:
    words = list(tokens(sql))
    conditions = [
        part for n, word in enumerate(words) if word.text.lower() == "where" for part in _conditions(words[n + 1 :])
    ]
    found, spans = [], []
    for number, call in enumerate(calls):
        mark, at = watermark_mark(number), call.options.at
        holding = [part for part in conditions if any(word.text == mark for word in part)]
        if not holding or sql.count(mark) != 1:
            raise Refusal(Code.BAD_WATERMARK, "watermark() is not in a comparison of a WHERE clause", at, _FORM)
        part = min(holding, key=len)
        found.append(_comparison(sql, part, mark, call))
        spans.append((part[0].start, part[-1].end))
    for start, end in sorted(set(spans), reverse=True):
        sql = sql[:start] + "true /* watermark */" + "\n" * sql.count("\n", start, end) + sql[end:]
    return sql, found


def _top_level(words: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """The words outside brackets and CASE, in lower case. A bracket that closes nothing ends them."""
    depth = 0
    for index, word in enumerate(words):
        text = word.text.lower() if not index or words[index - 1].text != "." else "name"
        if depth == 0:
            yield index, text
        depth += (text in ("(", "[", "{", "case")) - (text in (")", "]", "}", "end"))
        if depth < 0:
            return


def _conditions(words: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """The parts of the condition that the words start with. One with a top-level OR stays whole."""
    top = list(_top_level(words))
    end = next((index for index, text in top if text in _ENDS or text == ")"), len(words))
    top = [(index, text) for index, text in top if index < end]
    cuts, in_between = [-1], False
    for index, text in top if all(text != "or" for _, text in top) else ():
        cuts += [index] if text == "and" and not in_between else []
        in_between = text == "between" or (in_between and text != "and")
    for start, stop in zip(cuts, [*cuts[1:], end], strict=True):
        part = words[start + 1 : stop]
        wrapped = part and part[0].text == "(" and len(list(_top_level(part))) == 1
        yield from _conditions(part[1:-1]) if wrapped else [part]


def _comparison(sql: str, part: Sequence[Token], mark: str, call: EntityCall) -> Comparison:
    at, top = call.options.at, list(_top_level(part))
    operators = [(index, text) for index, text in top if text in _MIRRORED]
    if len(operators) != 1 or any(text in _NOT_SCALAR for _, text in top):
        raise Refusal(Code.BAD_WATERMARK, "watermark() must be compared with one of > >= < <=", at, _FORM)
    index, operator = operators[0]
    column, value = part[:index], part[index + 1 :]
    if any(word.text == mark for word in column):
        column, value, operator = value, column, _MIRRORED[operator]
    names = [word.text[1:-1].replace('""', '"') if word.text[0] == '"' else word.text for word in column[::2]]
    plain = all(word.text[0] == '"' or word.text.isidentifier() for word in column[::2])
    if not plain or [word.text for word in column[1::2]] != ["."] * (len(column) == 3) or len(column) not in (1, 3):
        hint = "compare the bare column, and move any arithmetic or cast to the watermark's side"
        raise Refusal(Code.BAD_WATERMARK, "watermark() must be compared with a plain column", at, hint)

    def text_of(words: Sequence[Token]) -> str:
        return sql[words[0].start : words[-1].end].replace(mark, WATERMARK)

    stop = None
    if "<" in operator and [text for _, text in _top_level(value)] == ["least", "("]:
        inner = value[2:-1]
        cuts = [-1, *(index for index, text in _top_level(inner) if text == ","), len(inner)]
        arms = [text_of(inner[start + 1 : end]) for start, end in pairwise(cuts) if end > start + 1]
        fixed = [arm for arm in arms if WATERMARK not in arm]
        stop = f"least({', '.join(fixed)})" if fixed else None
    qualifier = fold(names[0]) if names[1:] else ""
    return Comparison(
        source_table(call.connection, call.entity), qualifier, names[-1], Bound(operator, text_of(value)), stop, at
    )
