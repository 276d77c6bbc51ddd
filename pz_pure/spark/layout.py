"""Indents the translation for those who read it in a plan."""

import re

_PIECE = re.compile(r"'(?:[^'\\]|\\.)*'|`[^`]*`|[()\n]", re.DOTALL)
_QUERY = re.compile(r"SELECT\n|WITH ")
_CLAUSE = re.compile(
    r"(?:SELECT|FROM|WHERE|GROUP|HAVING|ORDER|LIMIT|OFFSET|LATERAL|UNION|EXCEPT|INTERSECT|[A-Z ]+JOIN)\b"
)


def indented(sql: str) -> str:
    depths = [0]

    def laid_out(found: re.Match[str]) -> str:
        if found[0] == "(":
            opens_query = bool(_QUERY.match(sql, found.end()))
            depths.append(depths[-1] + opens_query)
            return "(\n" + "    " * depths[-1] if opens_query else "("
        if found[0] == ")":
            depths.pop()
        if found[0] == "\n":
            return "\n" + "    " * depths[-1] + ("" if _CLAUSE.match(sql, found.end()) else "  ")
        return found[0]

    return _PIECE.sub(laid_out, sql)
