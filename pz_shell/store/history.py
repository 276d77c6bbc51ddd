"""Past runs: their journals and results, and sweeping their staging."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pz_pure.artifacts.events import RetentionSwept
from pz_pure.run.history import held_by, to_sweep, undone, worth_keeping
from pz_pure.run.journal import Record, parse_journal
from pz_pure.run.resume import SPOOL
from pz_shell.store.local import LocalStore
from pz_shell.store.runs import SCRATCH, STAGING, shared_folder


def records(store: LocalStore, ids: Iterable[str]) -> Iterator[Record]:
    return (parse_journal(run_id, text) for run_id, text in store.journals(ids))


def results(store: LocalStore) -> Iterator[dict[str, Any]]:
    """Each run's run_results.json, newest first. One that cannot be read is passed over."""
    for _, text in store.results(store.run_ids()):
        with suppress(ValueError):
            document = json.loads(text)
            if isinstance(document, dict) and {"runId", "status", "startedAt", "nodes"} <= document.keys():
                yield document


def _size(path: Path) -> int:
    return sum(file.lstat().st_size for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir())


def sweep(
    store: LocalStore,
    keep_last: int,
    newer_than: str | None = None,
    *,
    automatic: bool = False,
    purge: bool = False,
    dry_run: bool = False,
) -> RetentionSwept:
    """An `automatic` sweep spares what a retry needs. No sweep touches a live run."""
    runs = store.home.runs
    ids = sorted({*store.run_ids(), *LocalStore(store.home).run_ids()}, reverse=True)
    with store.live_runs() as live:
        spared = set(live).union(*map(held_by, records(store, live)))
    old = [
        run_id
        for run_id in to_sweep(ids, keep_last, newer_than)
        if purge or os.path.exists(f"{runs}/{run_id}/{STAGING}")
    ]
    if automatic and any(undone(record) for record in records(store, old)):
        spared |= worth_keeping(records(store, (run_id for run_id in ids if run_id >= old[-1])))
    swept = RetentionSwept()
    for run_id in (run_id for run_id in dict.fromkeys((*old, *ids[:keep_last])) if run_id not in spared):
        folder = runs / run_id
        if purge and run_id in old and not dry_run and store.forget(run_id) and not folder.exists():
            swept = swept._replace(runs=swept.runs + 1)
        whole = [folder] if purge else [folder / STAGING, folder / f"{STAGING}.wal", folder / SPOOL]
        for path in (folder / SCRATCH, *([*shared_folder(folder), *whole] if run_id in old else ())):
            try:
                size = _size(path)
                if not dry_run:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            except FileNotFoundError:
                continue
            except OSError:
                swept = swept._replace(failures=swept.failures + 1)
                continue
            swept = swept._replace(
                runs=swept.runs + (path == whole[0]),
                workdirs=swept.workdirs + (path.name == SCRATCH),
                bytes=swept.bytes + size,
            )
    return swept
