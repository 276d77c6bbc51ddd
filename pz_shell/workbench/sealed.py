"""DuckDB for looking at data: it writes nothing but spills, and those go when it closes."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pz_pure.project.model import Engine
from pz_pure.sqltext import literal
from pz_pure.units import size_bytes
from pz_shell.store.machine import available_memory
from pz_shell.workbench.duck import open_in_memory
from pz_shell.workbench.protocol import Session, Workbench


@contextmanager
def modest_workbench(project: Path, engine: Engine | None) -> Iterator[tuple[Workbench, Session, Path]]:
    """With a session and a scratch folder. Unless told otherwise, it leaves most memory to any run beside it."""
    limit = size_bytes((engine and engine.memory_limit) or "") or available_memory() // 4
    with (
        tempfile.TemporaryDirectory(prefix="pz-", ignore_cleanup_errors=True) as scratch,
        closing(open_in_memory(project, Path(scratch))) as workbench,
        closing(workbench.session()) as session,
    ):
        threads = f"SET threads = {engine.duckdb_threads}" if engine and engine.duckdb_threads else "RESET threads"
        session.rows(f"SET memory_limit = '{limit}B'; {threads}")
        yield workbench, session, Path(scratch)


def seal(session: Session, staging: Path, files: Sequence[str]) -> None:
    """Attaches a run's staging read-only. Afterwards no file can be opened but these, which its views read."""
    paths = sorted({spelling for file in files for spelling in (file, glob.escape(file))})
    session.rows(
        f"DROP SCHEMA staging; ATTACH {literal(str(staging))} AS staging (READ_ONLY);"
        f" SET allowed_paths = [{', '.join(map(literal, paths))}]::VARCHAR[];"
        " SET enable_external_access = false; SET lock_configuration = true"
    )
