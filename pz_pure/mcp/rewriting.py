"""Changes a YAML text until it means what is wanted, and touches no byte that it need not.

Each turn parses the text, finds the first place where its meaning differs, and splices there. So an edit under an
anchor is followed by edits that give each alias its old meaning back, and the result is checked by construction.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from returns.result import Failure, Result, Success

from pz_pure.codes import Code
from pz_pure.document import Doc, Entries, Entry, Items, is_null
from pz_pure.mcp import spelling
from pz_pure.mcp.spans import Span, comments, root_of
from pz_pure.problems import Place, Problem, Problems
from pz_pure.project.yaml_text import parse_yaml

BOM = "\ufeff"
_MOST_TURNS = 5000
_GAP = r"(?:\s|#[^\r\n]*+)*+"
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BREAK = r"(?:\r\n|\r|\n)"


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


_Splices: TypeAlias = list[_Splice]


def line_ending(text: str) -> str:
    return found[0] if (found := re.search(_BREAK, text)) else "\n"


def meaning(doc: Doc, ordered: bool = False) -> object:
    """Equal for two docs that pz reads alike. The order of keys counts only in `columns`."""
    match doc:
        case Entries():
            pairs = [(each.key, meaning(each.value, each.key == "columns")) for each in doc.entries]
            return tuple(pairs) if ordered else dict(pairs)
        case Items():
            return [meaning(item) for item in doc.items]
    return repr(doc.value)


def dropped_comment(before: str, after: str) -> bool:
    return bool(Counter(comments(before.removeprefix(BOM))) - Counter(comments(after.removeprefix(BOM))))


def rewritten(file: str, text: str, wanted: Entries) -> Result[str, Problems]:
    body, seen = text.removeprefix(BOM), set[int]()
    while hash(body) not in seen and len(seen) < _MOST_TURNS and (doc := parse_yaml(file, body).value_or(None)):
        seen.add(hash(body))
        if meaning(doc) == meaning(wanted) or (is_null(doc) and not wanted.entries):
            return Success(BOM * text.startswith(BOM) + body)
        for start, end, new in sorted(_Editor(body, doc).first_change(wanted), reverse=True):
            body = body[:start] + new + body[end:]
    hint = "edit the file by hand, or first write that part as plain `key: value` lines"
    return Failure((Problem(Code.NOT_EDITABLE, "pz cannot make this edit and keep the rest", Place(file), hint),))


class _Editor:
    def __init__(self, text: str, doc: Doc) -> None:
        self._text, self._doc, self._root, self._eol = text, doc, root_of(text), line_ending(text)
        blocks = (span for span in self._root.walk() if span.kind == "map" and span.is_block)
        nested = ((key, value) for span in blocks for key, value in span.pairs if value.pairs and value.is_block)
        self._step = next((self._column(value.children[0]) - self._column(key) for key, value in nested), 2)

    def first_change(self, wanted: Entries) -> _Splices:
        root = self._root
        if root.children and isinstance(self._doc, Entries):
            return self._in_map(root, self._doc, wanted, False)
        if root.end > root.start:
            return self._lifted(root) or [self._without_blank_line(root.start, root.end, True)]
        lead = self._eol * bool(_REST_OF_LINE.fullmatch(self._text[-1:]) and self._text)
        return [_Splice(root.end, root.end, lead + self._eol.join(spelling.block(wanted, 0, self._step)) + self._eol)]

    def _line_start(self, at: int) -> int:
        return max(self._text.rfind("\n", 0, at), self._text.rfind("\r", 0, at)) + 1

    def _skip(self, pattern: str, at: int) -> int:
        found = re.compile(pattern).match(self._text, at)
        return found.end() if found else at

    def _line_end(self, at: int) -> int:
        return self._skip(_REST_OF_LINE.pattern, at)

    def _column(self, span: Span) -> int:
        return span.start - self._line_start(span.start)

    def _in_map(self, span: Span, now: Entries, wanted: Entries, ordered: bool) -> _Splices:
        own = {key.text: (key, value) for key, value in span.pairs if not key.is_merge_key}
        have, want = ({each.key: each for each in doc.entries} for doc in (now, wanted))

        def differs(name: str) -> bool:
            both = (meaning(side[name].value, name == "columns") for side in (have, want))
            return name not in have or next(both) != next(both)

        stale = [name for name in want if differs(name)]
        for name in (name for name in own if name in stale):
            return self._value(span, *own[name], have[name].value, want[name].value)
        if stale:  # Adding comes before removing, so that the map is never empty on the way.
            names = list(want)
            before = next((own[name] for name in reversed(names[: names.index(stale[0])]) if name in own), None)
            merge = next((pair for pair in span.pairs if pair[0].is_merge_key), None)
            return self._inserted(span, before or merge, want[stale[0]])
        for name in (name for name in have if name not in want):
            if name in own:
                return self._removed(span, *own[name])
            break
        if merge := next((pair for pair in span.pairs if pair[0].is_merge_key), None):
            inherited = next((entry for name, entry in want.items() if name not in own), None)
            return self._inserted(span, merge, inherited) if inherited else self._removed(span, *merge)
        misplaced = (name for name, expected in zip(want, have, strict=True) if ordered and name != expected)
        return next((self._removed(span, *own[name]) for name in misplaced), [])

    def _value(self, parent: Span, key: Span, span: Span, now: Doc, wanted: Doc) -> _Splices:
        in_flow, opens = not parent.is_block, isinstance(wanted, Entries) and bool(wanted.entries)
        if span.pairs and isinstance(now, Entries) and isinstance(wanted, Entries) and (opens or not span.is_block):
            return self._in_map(span, now, wanted, key.text == "columns")
        if lifted := self._lifted(span):
            return lifted
        colon, empty = self._skip(rf"{_GAP}:", key.end), span.start == span.end
        if span.is_block:
            comment = self._skip(r"[ \t]+#[^\r\n]*", colon)
            return [_Splice(comment, self._line_end(span.end))]
        if in_flow or not opens:
            text = spelling.inline(wanted, in_flow)
            if empty:
                return [_Splice(colon, colon, f"{':' * (colon == key.end)} {text}")]
            return [_Splice(span.start, span.end, " " * (span.start == colon) + text)]
        if not empty:
            blanks = len(self._text[colon : span.start]) - len(self._text[colon : span.start].rstrip(" \t"))
            return [_Splice(span.start - blanks, span.end)]
        assert isinstance(wanted, Entries)
        return [self._below(colon, spelling.block(wanted, self._column(key) + self._step, self._step))]

    def _below(self, at: int, lines: Iterator[str]) -> _Splice:
        return _Splice(self._line_end(at), self._line_end(at), "".join(self._eol + line for line in lines))

    def _inserted(self, span: Span, after: tuple[Span, Span] | None, entry: Entry) -> _Splices:
        first = span.children[0]
        if span.is_block:
            indent = self._column(first)
            lines = spelling.block(Entries(entry.at, (entry,)), indent, self._step)
            if after is None:
                start = self._line_start(first.start)
                return [_Splice(start, start, "".join(line + self._eol for line in lines))]
            # Comments that are indented further still belong to the entry above.
            end = self._skip(rf"(?:{_BREAK} {{{indent + 1},}}#[^\r\n]*)*", self._line_end(after[1].end))
            tops = [key for key, _ in span.pairs[1:]] if span is self._root else None
            spaced = tops == [] or (tops and re.search(rf"\n{_BREAK}", self._text[first.start : tops[-1].start]))
            return [self._below(end, iter([""] * bool(spaced) + list(lines)))]
        text = f"{spelling.key(entry.key)}: {spelling.inline(entry.value, True)}"
        if after is None:
            return [_Splice(first.start, first.start, f"{text}, ")]
        key, end = after[0], self._end_in_flow(*after)
        margin = self._text[self._line_start(key.start) : key.start]
        rest = re.compile(r"[ \t]*(,?)[ \t]*(?:#[^\r\n]*)?(?=[\r\n])").match(self._text, end)
        if margin.strip() or not rest:
            return [_Splice(end, end, f"{self._blank_after_colon(end)}, {text}")]
        comma = "" if rest[1] else f"{self._blank_after_colon(end)},"
        return [_Splice(end, rest.end(), f"{comma}{rest[0]}{self._eol}{margin}{text}{rest[1]}")]

    def _end_in_flow(self, key: Span, value: Span) -> int:
        return value.end if value.end > value.start else self._skip(rf"{_GAP}:", key.end)

    def _blank_after_colon(self, at: int) -> str:
        return " " * (self._text[at - 1] == ":")

    def _removed(self, span: Span, key: Span, value: Span) -> _Splices:
        if lifted := self._lifted(key) or self._lifted(value):
            return lifted
        if span.is_block:
            return [self._without_blank_line(key.start, self._line_end(value.end), span is self._root)]
        end = self._end_in_flow(key, value)
        if (comma := self._skip(rf"{_GAP},", end)) > end:
            if "#" not in self._text[end:comma]:
                return [self._without_blank_line(key.start, self._skip(r"[ \t]*+(?!#)", comma), False)]
            return [_Splice(key.start, end), _Splice(comma - 1, comma)]
        if (index := span.pairs.index((key, value))) == 0:
            return [self._without_blank_line(key.start, end, False)]
        previous = self._end_in_flow(*span.pairs[index - 1])
        if not re.search(r"[\r\n]", self._text[previous : key.start]):
            return [_Splice(previous, end, self._blank_after_colon(previous))]
        comma = self._skip(rf"{_GAP},", previous)
        return [_Splice(comma - 1, comma), self._without_blank_line(key.start, end, False)]

    def _without_blank_line(self, start: int, end: int, paragraph: bool) -> _Splice:
        """A `paragraph` takes the blank line above it along, unless the next one needs it."""
        first = self._line_start(start)
        if self._text[first:start].strip() or self._text[end : self._line_end(end)].strip():
            return _Splice(start, end)
        last = self._skip(_BREAK, self._line_end(end))
        blank_above = self._text.endswith(self._eol * 2, 0, first)
        if paragraph and blank_above and (end >= self._root.end or not self._text[last : self._line_end(last)].strip()):
            first -= len(self._eol)
        if last == self._line_end(end) and self._text.endswith(self._eol, 0, first):  # The file had no last line break.
            first -= len(self._eol)
        return _Splice(first, last)

    def _lifted(self, going: Span) -> _Splices:
        """Before a node goes, an alias that refers into it is written out."""
        anchors: dict[str | None, Span] = {}
        inside = {id(span) for span in going.walk()}
        for span in self._root.walk():
            if span.kind != "alias":
                anchors[span.anchor] = span
            elif id(span) not in inside and id(anchors.get(span.anchor)) in inside:
                return self._written_out(span)
        return []

    def _written_out(self, alias: Span) -> _Splices:
        def search(span: Span, doc: Doc | None, in_flow: bool) -> Iterator[_Splices]:
            if span is alias and doc is not None:
                yield [_Splice(span.start, span.end, spelling.inline(doc, in_flow))]
            for child, item in zip(span.children, doc.items if isinstance(doc, Items) else (), strict=False):
                yield from search(child, item, not span.is_block)
            for key, value in span.pairs if isinstance(doc, Entries) else ():
                assert isinstance(doc, Entries)
                if not key.is_merge_key:
                    yield from search(value, (entry := doc.find(key.text)) and entry.value, not span.is_block)
                elif any(each is alias for each in value.walk()):
                    inherited = doc.without(*(each.text for each, _ in span.pairs if each is not key)).entries
                    yield (
                        self._inserted(span, (key, value), inherited[0])
                        if inherited
                        else self._removed(span, key, value)
                    )

        return next(search(self._root, self._doc, False), [_Splice(0, 0)])
