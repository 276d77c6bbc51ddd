"""Exceptions become errors that a user can act on."""

import errno
import os
import traceback

from pz_connectors.abi import ConnectorError, SqlError
from pz_pure.codes import Code
from pz_pure.columns.conform import raised_by_guard
from pz_pure.compile.manifest import Node, SourceLoad
from pz_pure.run.rehearsal import sql_problem
from pz_pure.run.results import NodeError
from pz_shell.store.local import StoreError

_BY_ERRNO = {
    errno.ENOSPC: (Code.DISK_FULL, "free some space, for instance with `pz clean`, then run `pz retry`"),
    errno.EDQUOT: (Code.DISK_FULL, "free some space, for instance with `pz clean`, then run `pz retry`"),
    errno.EFBIG: (Code.DISK_FULL, "raise the limit on file size, then run `pz retry`"),
    errno.EACCES: (Code.PERMISSION_DENIED, "grant this user access"),
    errno.EPERM: (Code.PERMISSION_DENIED, "grant this user access"),
    errno.EROFS: (Code.PERMISSION_DENIED, "use a location that can be written"),
}


def failure_of(error: BaseException, node: Node | None = None, *, connector: bool = False) -> NodeError:
    """The result may hold secrets, so it must be masked before it is shown."""
    if isinstance(error, ConnectorError):
        return error.error
    if isinstance(error, StoreError):
        return NodeError(error.problem.code, error.problem.message, error.problem.hint)
    text = str(error)
    if isinstance(error, SqlError) and (guard := raised_by_guard(text)):
        if guard[0] is Code.CURSOR_MISMATCH:
            return NodeError(
                *guard, "declare the cursor's type in `columns`; if it has changed, run with --full-refresh"
            )
        if guard[0] is Code.SCHEMA_MISMATCH:
            return NodeError(*guard, "correct the value, alter the column, or let `schema_policy: evolve` widen it")
        if node and isinstance(node.work, SourceLoad):
            return NodeError(
                *guard, "correct the value, or declare a type that holds it, such as varchar, in `columns`"
            )
        return NodeError(*guard, "correct the value, or cast the column to a type that holds it")
    if isinstance(error, OSError | SqlError):
        for number, (code, hint) in _BY_ERRNO.items():
            if os.strerror(number) in text:
                return NodeError(code, text, hint)
    if isinstance(error, SqlError) and text.startswith("Out of Memory"):
        return NodeError(
            Code.NODE_FAILED, text.partition("\n")[0], "raise engine.duckdb.memory_limit, or lower engine.threads"
        )
    if isinstance(error, SqlError) and node and not node.connection:
        problem = sql_problem(node, text, error.line)
        return NodeError(Code.NODE_FAILED, f"{problem.message} ({problem.at})", problem.hint)
    if isinstance(error, OSError | SqlError):
        return NodeError(Code.NODE_FAILED, text, "remove the cause, and run again")
    debugging = os.environ.get("PZ_DEBUG", "") not in ("", "0")
    text = "".join(traceback.format_exception(error)).strip() if debugging else f"{type(error).__name__}: {text}"
    if connector or (node and node.connection):
        return NodeError(Code.NODE_FAILED, text, "check the connection's options; PZ_DEBUG=1 shows the traceback")
    return NodeError(Code.INTERNAL, text, "this is a bug in pz; report it with the traceback that PZ_DEBUG=1 shows")
