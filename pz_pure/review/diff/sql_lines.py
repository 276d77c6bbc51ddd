"""The difference between two queries, as the lines of a unified diff that is blind to comments and spacing."""

from difflib import SequenceMatcher

from pz_pure.sqltext import meaning, tokens

_CONTEXT = 2
GAP = "@@"


def _lines(sql: str) -> list[str]:
    """Without comments and blank lines. A string that spans lines stays in one piece."""
    lines: list[str] = []
    end = 0
    for token in tokens(sql):
        between, end = sql[end : token.start], token.end
        if "\n" in between or not lines:
            margin = between.rpartition("\n")[2]
            lines.append(margin[: len(margin) - len(margin.lstrip(" \t"))] + token.text)
        else:
            lines[-1] += " " * bool(between) + token.text
    return lines


def sql_difference(before: str, after: str) -> tuple[str, ...]:
    if before == after or meaning(before) == meaning(after):
        return ()
    old, new = _lines(before), _lines(after)
    found: list[str] = []
    for group in SequenceMatcher(None, [*map(meaning, old)], [*map(meaning, new)]).get_grouped_opcodes(_CONTEXT):
        found += [GAP] * bool(found)
        for action, old_start, old_end, new_start, new_end in group:
            sides = [("-", old[old_start:old_end]), ("+", new[new_start:new_end])]
            for sign, lines in [(" ", sides[1][1])] if action == "equal" else sides:
                found += (sign + part for line in lines for part in line.splitlines())
    return tuple(found)
