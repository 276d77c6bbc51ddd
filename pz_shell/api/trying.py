"""`diff --data`: both versions run in a temporary database, with no check, sink or state."""

import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from returns.result import Failure, Result, Success

from pz_connectors.abi import SqlError
from pz_pure.codes import Code
from pz_pure.compile.gates import redacted_by
from pz_pure.compile.manifest import Manifest, SinkWrite
from pz_pure.plan.budget import memory_limit
from pz_pure.plan.plan import Plan, plan
from pz_pure.problems import Problem, Problems, Refusal
from pz_pure.review.diff import rows
from pz_pure.review.diff.changes import column_changes
from pz_pure.review.diff.rows import FATES, SinkRows, Table
from pz_pure.review.diff.trial import Trial, key_candidates, part_of, pipeline_of, reuse_problems, trial
from pz_pure.review.diff.withheld import Withheld, withheld
from pz_pure.run import merging
from pz_pure.run.journal import Record
from pz_pure.run.results import NodeError
from pz_pure.samples.privacy import without_values
from pz_pure.sqltext import identifier, rejects_table, staged
from pz_shell.api.compiling import Workspace
from pz_shell.api.stores import using_store
from pz_shell.execute.aside import run_aside
from pz_shell.execute.connections import Connections, connections_for
from pz_shell.execute.failures import failure_of
from pz_shell.execute.source import unchanged
from pz_shell.store.history import records
from pz_shell.store.local import LocalStore
from pz_shell.store.machine import available_memory
from pz_shell.store.runs import STAGING
from pz_shell.workbench.duck import open_staging
from pz_shell.workbench.protocol import Session, Workbench


def compared_rows(
    workspace: Workspace, base: Manifest | None, head: Manifest, run_id: str | None
) -> Result[tuple[SinkRows, ...], Problems]:
    old = base or replace(head, nodes={})

    def opened(part: Plan) -> Result[Connections, Problems]:
        used = () if run_id else (load.connection for load in part.manifest.sources(part.steps).values())
        return connections_for(part.manifest, used, workspace.registry, workspace.directory, workspace.environ)

    def tried(
        planned: Trial, earlier: Record | None, *connections: Connections
    ) -> Result[tuple[SinkRows, ...], Problems]:
        def mask(text: str) -> str:
            return connections[0].mask(connections[1].mask(text))

        def safe(text: str) -> str:
            marked = any(redacted_by(node) for side in (old, head) for node in side.nodes.values())
            return mask(without_values(text) if marked else text)

        with _workbench(workspace.directory, head) as (workbench, scratch), closing(workbench.session()) as session:
            try:
                sides = zip(("the base", "the working tree"), (planned.base, planned.head), connections, strict=True)
                for label, part, own in sides:
                    for name in planned.displaced if part is planned.head else ():
                        session.rows(f"ALTER TABLE {staged(name)} RENAME TO {identifier(f'base {name}')}")
                    if earlier:
                        part = _from_run(part, earlier, workspace.home.runs, session)
                    if failure := run_aside(part, part.steps, workbench, scratch, own):
                        message = safe(f"in {label}, {failure.message}")
                        raise Refusal(failure.code, message, None, mask(failure.hint or ""))
                session.rows("RESET threads")
                hidden = withheld(old, head)
                return Success(
                    tuple(_sink_rows(session, name, planned, old, head, mask, hidden) for name in planned.sinks)
                )
            except Refusal as refusal:
                return Failure((refusal.problem,))
            except SqlError as error:
                code, message, hint = failure_of(error)
                return Failure((Problem(code, safe(message), None, hint or ""),))

    return Result.do(
        found
        for before in plan(old)
        for after in plan(head)
        for planned in Success(trial(before, after))
        for earlier in (using_store(workspace, partial(_run, run_id, planned)) if run_id else Success(None))
        for first in opened(planned.base)
        for second in opened(planned.head)
        for found in tried(planned, earlier, first, second)
    )


@contextmanager
def _workbench(project: Path, head: Manifest) -> Iterator[tuple[Workbench, Path]]:
    """On one thread, sums of doubles and rows that tie come out the same way each time."""
    engine, limit = replace(head.engine, duckdb_threads=1), memory_limit(head, available_memory())
    if home := engine.temp_directory and project / engine.temp_directory:
        home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="pz-", dir=home or None) as folder:
        scratch = Path(folder)
        with closing(open_staging(scratch / STAGING, project, scratch, engine, limit, len(head.nodes))) as workbench:
            yield workbench, scratch


def _run(run_id: str, planned: Trial, store: LocalStore) -> Result[Record | None, Problems]:
    if run_id not in store.run_ids():
        return Failure((Problem(Code.NO_RUN, f"there is no run {run_id}", None, "see `pz runs`"),))
    for record in records(store, [run_id]):
        ids = {node["name"]: node["id"] for _, text in store.results([run_id]) for node in json.loads(text)["nodes"]}
        problems = reuse_problems(planned, record, ids)
        return Failure(tuple(problems)) if problems else Success(record)
    return Failure((Problem(Code.NO_RUN, f"run {run_id} has no journal", None, "pick another; see `pz runs`"),))


def _from_run(part: Plan, earlier: Record, runs: Path, session: Session) -> Plan:
    """Copies the part's sources, and returns what is left to build."""
    sources = part.manifest.sources(part.steps)
    for name, entry in ((name, earlier.staged[name]) for name in sources):
        try:
            whole = all(map(unchanged, entry.files))
            whole = whole and session.copy_table(runs / entry.run_id / STAGING, name) == entry.rows
            if whole and part.steps[name].node.quarantines:
                session.drop(rejects_table(name))
                session.copy_table(runs / entry.run_id / STAGING, rejects_table(name))
        except SqlError:
            whole = False
        if not whole:
            message = f"the rows of {name} in run {entry.run_id} are gone, in use, or in a file that has changed"
            raise Refusal(Code.NO_RUN, message, None, "pick a later run, or leave out --run")
    return part_of(part, part.steps.keys() - sources.keys())


def _given(session: Session, table: str, sink: str, manifest: Manifest) -> Table:
    """A merge gets only each key's winner. Rows that a run would refuse are all kept."""
    whole, work = Table(f"FROM {table}", session.columns(f"FROM {table}")), manifest.nodes[sink].work
    if not (isinstance(work, SinkWrite) and work.write.strategy == "merge"):
        return whole
    names = [column.name for column in whole.columns]
    if isinstance(merge := merging.merge_of(work.write, names, merging.cursors_above(manifest, work)), NodeError):
        return whole
    winners = merging.winners(merge, table, session.rows(merging.census_sql(merge, table))[0])
    return whole if isinstance(winners, NodeError) else whole._replace(sql=winners.sql)


def _sink_rows(
    session: Session,
    sink: str,
    planned: Trial,
    base: Manifest,
    head: Manifest,
    mask: Callable[[str], str],
    hidden: Withheld,
) -> SinkRows:
    old, new = pipeline_of(sink, base), pipeline_of(sink, head)
    old = f"base {old}" if old in planned.displaced else old
    sides = [_given(session, staged(name), sink, each) if name else None for name, each in ((old, base), (new, head))]
    compared = rows.comparison(sides[0], sides[1], key_candidates(sink, (head, base)))
    session.rows(f"CREATE OR REPLACE TEMP TABLE differing AS {compared.sql}")
    found = dict(session.rows("SELECT fate, count(*) FROM differing GROUP BY fate"))
    redacted = hidden(sink, [side and side.columns for side in sides])
    samples = (
        rows.sample(compared, fate, [value and mask(value) for value in row[1:]], redacted)
        for fate in FATES
        if fate in found and base.engine.check_samples and head.engine.check_samples
        for row in session.rows(rows.samples_sql(compared, "differing", fate))
    )
    before, after = (session.rows(f"SELECT count(*) FROM ({side.sql})")[0][0] if side else 0 for side in sides)
    added, removed, changed = (found.get(fate, 0) for fate in FATES)
    columns = column_changes(*(side and {column.name: str(column.type) for column in side.columns} for side in sides))
    return SinkRows(sink, before, after, compared.keys, added, removed, changed, columns, tuple(samples))
