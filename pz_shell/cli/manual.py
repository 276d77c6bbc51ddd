"""`--help`, from each verb's docstring and signature. docs/cli.md is generated from the same text."""

import inspect

from pz_shell.cli.verbs import VERBS
from pz_shell.report.output import table

FLAGS = {
    "project": ("--project DIR", "the project's directory (default: the current one)"),
    "env": ("--env NAME", "take variables from .env.NAME, and use that environment's own state, runs and locks"),
    "quiet": ("--quiet", "print only failures"),
    "log_sql": ("--log-sql", "with --log-format json, an event with the SQL of each pipeline and custom check"),
    "state_url": ("--state-url URL", "keep the state on this HTTP server, whatever `state:` says"),
    "backend": ("--backend duckdb|spark", "where pipelines and checks run, whatever `engine.backend` says"),
    "vars": ("--vars JSON", "a JSON object whose values override `vars:`"),
    "select": (
        "--select EXPR",
        "only the nodes that match: NAME, tag:TAG, source:CONN.ENTITY, changed:REF, with * + , and blanks",
    ),
    "all": ("--all", "every flow"),
    "fail_fast": ("--fail-fast", "stop everything at the first failure"),
    "log_format": ("--log-format text|json", "json prints one event per line, and nothing else, on stdout"),
    "otel_endpoint": ("--otel-endpoint URL", "send spans and metrics to this OpenTelemetry collector"),
    "otel_protocol": ("--otel-protocol grpc|http/protobuf", "default: grpc, unless the URL has a path or port 4318"),
    "otel_traces_endpoint": ("--otel-traces-endpoint URL", "the full URL for spans"),
    "otel_metrics_endpoint": ("--otel-metrics-endpoint URL", "the full URL for metrics"),
    "otel_headers_file": ("--otel-headers-file FILE", "Name=value lines, read again before each export"),
    "connect": ("--connect", "also reach every connection, and compare each source with its contract or baseline"),
    "no_lock_check": ("--no-lock-check", "accepted for PipelineZ's scripts; packages are checked all the same"),
    "full_refresh": (
        "--full-refresh",
        "read as on a first run, whatever state or staging there is; targets are not emptied",
    ),
    "until_caught_up": ("--until-caught-up", "run again and again until every window has caught up"),
    "max_runs": ("--max-runs N", "the most passes of --until-caught-up (default: 100)"),
    "from_": ("--from VALUE", "read again from this cursor value, into merge sinks, and leave the watermark alone"),
    "to": ("--to VALUE", "the last cursor value of that range; a date includes its whole day"),
    "run": ("--run ID", "the run to finish (default: the newest with work undone)"),
    "assume_committed": ("--assume-committed SINK", "an append in doubt did arrive"),
    "assume_not_committed": ("--assume-not-committed SINK", "an append in doubt did not arrive"),
    "base": ("--base REF", "a git ref, or a saved manifest's .json file (default: HEAD)"),
    "exit_code": ("--exit-code", "exit with 1 if anything differs"),
    "data": ("--data", "also run both versions on the same source rows, and compare what each sink would get"),
    "json": ("--json", "one JSON object per line"),
    "limit": ("--limit N", "only the newest N"),
    "keep_last": ("--keep-last N", "spare the newest N runs (default: 1)"),
    "older_than": ("--older-than DURATION", "spare the runs younger than this, and always the newest"),
    "purge": ("--purge", "delete whole run directories, and so their history"),
    "dry_run": ("--dry-run", "only say what would happen"),
    "value": ("--value VALUE", "the new watermark; times are in UTC"),
    "cursor": ("--cursor COLUMN", "for a new entry, its cursor"),
    "type": ("--type int|bigint|decimal|date|timestamp", "for a new entry, its type"),
    "to_run": ("--to-run ID", "the run whose watermark to restore"),
    "reason": ("--reason TEXT", "goes into the audit log"),
    "yes": ("--yes", "do not ask; required without a terminal"),
    "column": ("--column NAME", "only this column, with those that it comes from and goes to"),
    "format": ("--format text|json|mermaid", "how to print it (default: text)"),
    "output": ("--output FILE", "where to write it (default: .pz/docs/index.html)"),
    "no_run": ("--no-run", "leave out the latest run"),
    "template": ("-t, --template ID", "what to start from (default: minimal)"),
    "list_templates": ("--list-templates", "list the templates"),
    "update": (
        "--update",
        "choose versions and commits afresh and accept changed files, for the packages named or all",
    ),
    "add_platform": ("--add-platform", "keep the pinned versions, and also pin their files for this system and Python"),
    "config": ("--config FILE", "YAML with the `connection`, `read` and `write` options to test with"),
    "unit": ("--unit", "run the sidecars' `tests:` instead, in memory and with no connection"),
    "run_dir": ("--run-dir PATH", "read the run in this directory, wherever it is"),
    "fresh": ("--fresh", "run the node and what is above it now, in memory, on the first rows of each source"),
    "slice": ("--slice N", "with --fresh, the rows to read from each source, up to 100000 (default: 1000)"),
    "sql": ("--sql TEXT", "one SELECT; each source and pipeline is staging.NAME"),
    "allow_run": ("--allow-run", "also offer the tools that move data and show rows"),
    "skill_locations": (
        "--skill-locations LIST",
        "all, none, or some of standard,claudecode,github,opencode (default: standard and the clients' own)",
    ),
}
_LOOKING = {
    "run": ("--run ID", "read this run; `latest` is the newest that has ended"),
    "limit": ("--limit N", "the rows to show, up to 500 (default: 50)"),
    "json": ("--json", "print one JSON object"),
}
_DIFF = {
    "run": ("--run ID", "with --data, take the source rows that this run staged"),
    "format": ("--format text|markdown|json", "how to print it (default: text)"),
}
_REJECTS = {
    "run": ("--run ID", "only this run; `latest` is the newest"),
    "limit": ("--limit N", "the entries to list (default: all), or a node's rows to show (default: 50)"),
}
_OWN_FLAGS = {"diff": _DIFF, "rejects": _REJECTS, "preview": _LOOKING, "staging query": _LOOKING}
_OWN_FLAGS["mcp init"] = {
    "all": ("--all", "every client"),
    "env": ("--env NAME", "have the server use this environment"),
}
_POSITIONAL = {"names": "[NAME...]", "name": "[NAME]", "key": "KEY", "only": "[KEY]", "keys": "[KEY...]"}
_POSITIONAL |= {"packages": "[PACKAGE...]", "target": "TARGET", "node": "NODE", "around": "[NODE]"}
_POSITIONAL |= {"shell": "bash|zsh|fish", "clients": "[CLIENT...]"}


def overview() -> str:
    verbs = table([(f"  {name}", (inspect.getdoc(verb) or "").split("\n")[0]) for name, verb in VERBS.items()])
    return f"""pz builds data from SQL files, on DuckDB.

Usage: pz COMMAND [OPTIONS]
       pz COMMAND --help
       pz --version

Commands:
{verbs}

Examples:
  pz init demo --template sample && cd demo && pz run --all
  pz plan --select tag:daily

Exit codes: 0 success, 1 a node failed, 2 bad usage or configuration, 3 cancelled or an internal error."""


def positionals_of(name: str) -> list[str]:
    return [_POSITIONAL[p] for p in inspect.signature(VERBS[name]).parameters if p in _POSITIONAL]


def flags_of(name: str) -> list[tuple[str, str]]:
    """Completion reads these spellings too: `a|b` lists the values, and DIR, FILE and PATH are paths."""
    known = FLAGS | _OWN_FLAGS.get(name, {})
    return [known[p] for p in inspect.signature(VERBS[name]).parameters if p not in _POSITIONAL]


def verb_help(name: str) -> str:
    flags = table([(f"  {spelled}", about) for spelled, about in flags_of(name)])
    usage = " ".join(["Usage: pz", name, *positionals_of(name), *["[OPTIONS]"] * bool(flags)])
    about, _, examples = (inspect.getdoc(VERBS[name]) or "").partition("\n\nExamples:")
    return "\n\n".join([usage, about, *[f"Options:\n{flags}"] * bool(flags), f"Examples:{examples}"])
