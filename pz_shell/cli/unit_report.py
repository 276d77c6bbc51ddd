"""What `pz test --unit` prints."""

import json

from pz_pure.cases.comparing import Difference
from pz_pure.samples.cells import cut, escaped
from pz_shell.api import unit_testing
from pz_shell.api.unit_testing import Tested, Verdict
from pz_shell.cli.common import finish, selection_of, wants_json, warn, workspace_of
from pz_shell.report.output import complain, say, table


def test_units(project: str, env: str, variables: str, select: str, log_format: str, quiet: bool) -> int:
    as_json = wants_json(log_format)

    def each(verdict: Verdict) -> None:
        if verdict.problems or not quiet:
            say(verdict_json(verdict) if as_json else verdict_text(verdict))

    def last(tested: Tested) -> int:
        if quiet and not tested.failed:
            return 0
        warn(() if quiet else tested.warnings)
        if not tested.verdicts:
            complain("note: no selected pipeline has `tests:` in its sidecar")
        counts = {"passed": len(tested.verdicts) - tested.failed, "failed": tested.failed}
        summary = "unit tests: {passed} passed, {failed} failed".format_map(counts)
        say(json.dumps({"event": "unit_tests_completed", **counts}) if as_json else summary)
        return int(tested.failed > 0)

    chosen = selection_of(select)
    return finish(workspace_of(project, env, variables).bind(lambda w: unit_testing.test_units(w, chosen, each)), last)


def verdict_text(verdict: Verdict) -> str:
    lines = [f"{'FAIL' if verdict.problems else 'ok'} {verdict.case.pipeline}: {verdict.case.name}"]
    for problem in verdict.problems:
        lines.append(f"{problem.code}: {problem.message} ({problem.at})")
        lines += _difference_lines(verdict.difference) if verdict.difference else ()
        lines.append(f"pz: {problem.hint}")
    return "\n".join(lines).replace("\n", "\n  ")


def _difference_lines(difference: Difference) -> list[str]:
    """A column that is NULL in every row says nothing, so it is left out."""
    every = range(len(difference.columns))
    shown = [index for index in every if any(row.cells[index] is not None for row in difference.rows)] or every
    rows = [
        (("+" if times > 0 else "-") + (f"{abs(times)}" if abs(times) > 1 else ""), *(_cell(cells[n]) for n in shown))
        for times, cells in difference.rows
    ]
    more = difference.missing + difference.unexpected - sum(abs(row.times) for row in difference.rows)
    header = ("", *(escaped(difference.columns[index]) for index in shown))
    return [table([header, *rows]), *([f"and {more} more"] if more else [])]


def _cell(text: str | None) -> str:
    """Quoted where two different values would otherwise look the same."""
    if text is None:
        return "NULL"
    unclear = text in ("", "NULL") or text != text.strip() or text[0] in "'\"" or not text.isprintable()
    return repr(cut(text)) if unclear else cut(text)


def verdict_json(verdict: Verdict) -> str:
    case, difference = verdict.case, verdict.difference
    fields = {
        "event": "unit_test_completed",
        "pipeline": case.pipeline,
        "name": case.name,
        "status": "failed" if verdict.problems else "success",
        "rows": verdict.rows,
        "errors": [{"code": p.code, "message": p.message, "at": str(p.at), "hint": p.hint} for p in verdict.problems],
        "diff": difference and {**difference._asdict(), "rows": [row._asdict() for row in difference.rows]},
    }
    return json.dumps(fields)
