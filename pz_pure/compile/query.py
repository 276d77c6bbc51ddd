"""From a rendered template to one query: the load marker, the closing semicolon, and inlined ephemerals."""

import re
from collections.abc import Callable, Mapping
from itertools import islice

from pz_pure.codes import Code
from pz_pure.compile.calls import SINK_MARK, cte_name
from pz_pure.hidden import Hidden, HiddenText, join
from pz_pure.problems import Place, Refusal
from pz_pure.sqltext import Token, tokens

_STARTS = ("select", "with", "from", "values", "(", "table", "pivot", "unpivot", "pivot_wider", "pivot_longer")
_MARKER = re.compile(rf"insert into (?:{SINK_MARK}|\[ {SINK_MARK}(?: , {SINK_MARK})*(?: ,)? \])(?= |$)")
_MARKER_FORM = "start the file with INSERT INTO {{ sink(...) }}, or INSERT INTO [{{ sink(...) }}, {{ sink(...) }}]"

Locate = Callable[[str, int], Place]
"""From rendered text and an offset in it, to a place in the user's file."""


def _on_both(change: Callable[[str], str], text: str) -> str:
    """Apply `change` to a text, and to what is shown of it if it is hidden."""
    if not isinstance(text, Hidden):
        return change(text)
    real = change(str.__str__(text))
    try:
        return HiddenText.of(real, change(text.shown))
    except Refusal:  # The hidden part is itself structure, such as the whole query.
        return HiddenText.of(real, text.shown.replace(SINK_MARK, "sink"))


def query_of(rendered: str, sinks: list[Place], locate: Locate) -> str:
    """The user's own text, without the load marker and the closing semicolon. Raises Refusal."""
    return _on_both(lambda text: _query(text, sinks, locate), rendered)


def _query(text: str, sinks: list[Place], locate: Locate) -> str:
    words = list(tokens(text))
    head = " ".join(word.text.lower() for word in words[: 2 * len(sinks) + 5])
    marker = _MARKER.match(head) if sinks else None
    if sinks and (not marker or marker[0].count(SINK_MARK) != len(sinks) or text.count(SINK_MARK) != len(sinks)):
        raise Refusal(Code.BAD_SINK, "sink() is not where the load marker belongs", sinks[-1], _MARKER_FORM)
    skipped = marker[0].count(" ") + 1 if marker else 0
    body, closing = words[skipped:], list[Token]()
    while body and body[-1].text == ";":
        closing.append(body.pop())
    _check_one_query(text, body, locate)
    kept = text
    for semicolon in closing:
        kept = kept[: semicolon.start] + kept[semicolon.end :]
    if marker:
        kept = kept[: words[0].start] + kept[words[skipped - 1].end :].lstrip()
    return kept.strip()


def _check_one_query(text: str, body: list[Token], locate: Locate) -> None:
    if not body:
        raise Refusal(Code.BAD_SQL, "there is no query", locate(text, 0), "write one SELECT, or delete the file")
    first = body[0]
    if first.text.lower() == "insert":
        raise Refusal(Code.BAD_SINK, "INSERT INTO must name a sink()", locate(text, first.start), _MARKER_FORM)
    if first.text.lower() not in _STARTS:
        hint = "remove the code fence" if first.text[0] == "`" else "start with SELECT, WITH, FROM or VALUES"
        raise Refusal(Code.BAD_SQL, "this is not a query", locate(text, first.start), hint)
    depth = 0
    for word in body:
        depth += (word.text == "(") - (word.text == ")")
        if word.text == ";":
            hint = "remove the semicolon, or move the next statement to its own file"
            raise Refusal(Code.BAD_SQL, "there is more than one statement", locate(text, word.start), hint)
        if depth < 0:
            raise Refusal(Code.BAD_SQL, "a parenthesis closes nothing", locate(text, word.start), "remove it")


def inline(sql: str, ephemerals: Mapping[str, str]) -> str:
    """`sql` with each ephemeral pipeline as a leading common table expression."""
    if not ephemerals:
        return sql
    parts = [
        (", " if n else "", cte_name(name), " AS (\n", body, "\n)") for n, (name, body) in enumerate(ephemerals.items())
    ]
    ctes = join(piece for part in parts for piece in part)
    real = _with(str.__str__(sql), ctes)
    if isinstance(sql, Hidden) or isinstance(ctes, Hidden):
        return HiddenText.of(real, _with(getattr(sql, "shown", sql), getattr(ctes, "shown", ctes)))
    return real


def _with(sql: str, ctes: str) -> str:
    opening = list(islice(tokens(sql), 2))
    words = [word.text.lower() for word in opening]
    if words[:1] != ["with"]:
        return f"WITH {ctes}\n{sql}"
    end = opening[1 if words[1:] == ["recursive"] else 0].end
    return f"{sql[:end]} {ctes},{sql[end:]}"


def source_line(template: str, rendered: str, line: int) -> int:
    """The template's line that most likely became the given line of the rendered text."""
    from difflib import SequenceMatcher

    before, after = ([text.strip().rstrip(";") for text in whole.split("\n")] for whole in (template, rendered))
    for _, start, end, first, last in SequenceMatcher(None, before, after, autojunk=len(before) > 2000).get_opcodes():
        if first < line <= last:
            if end - start == last - first:
                return start + line - first
            lines = range(start, end) if end > start else range(len(before))
            return 1 + max(lines, key=lambda n: SequenceMatcher(None, before[n][:500], after[line - 1][:500]).ratio())
    return len(before)
