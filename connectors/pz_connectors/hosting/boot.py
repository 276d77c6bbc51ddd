"""The script that a package's process starts with, in an interpreter that sees only the standard library.

It is lent the running pz's ABI. The libraries that the ABI imports are then hidden, so that the package's imports
find its own versions. Only pyarrow is lent besides, and only if the package has none.
"""

import builtins
import json
import os
import signal
import site
import sys
from collections.abc import Collection, Mapping
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_SETUP = "PZ_GUEST_SETUP"


class Lender:
    """Finds each of some top-level modules in its own folder, and nothing else there."""

    def __init__(self, folders: Mapping[str, str]) -> None:
        self._folders = folders

    def find_spec(self, name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._folders[name]]) if name in self._folders else None


def reserve(names: Collection[str], packages: Collection[str]) -> None:
    """From now on, only those packages' modules get these modules. Any other importer loads its own."""
    reserved, usual = {name: sys.modules.pop(name) for name in names}, builtins.__import__

    def choosy(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if name in reserved and globals and globals.get("__name__", "").partition(".")[0] in packages:
            return reserved[name if fromlist else name.partition(".")[0]]
        return usual(name, globals, locals, fromlist, level)

    builtins.__import__ = choosy


def end_with_pz(descriptor: int) -> None:
    """Standard input closes when pz ends, however it ends. A process waits for that, since a thread needs the GIL."""
    if os.fork() == 0:
        try:
            for each in (1, 2, descriptor):
                os.close(each)
            os.read(0, 1)
        finally:
            os.killpg(0, signal.SIGKILL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.set_inheritable(descriptor, False)


def furnish(
    standard: list[str], environment: str, abi: Mapping[str, str], spare: Mapping[str, str], path: list[str]
) -> None:
    present = set(sys.modules)
    sys.meta_path.insert(0, Lender(abi))
    sys.path[:] = standard + path
    import_module("pz_connectors.hosting.guest")
    sys.path[:] = standard
    common = {*abi, *sys.stdlib_module_names}
    reserve([name for name in sys.modules.keys() - present if name.partition(".")[0] not in common], abi)
    site.addsitedir(environment)
    sys.meta_path.append(Lender(spare))


def main(descriptor: int, **setup: Any) -> None:
    end_with_pz(descriptor)
    setup["standard"] = list(sys.path)
    os.environ[_SETUP] = json.dumps(setup)
    furnish(**setup)
    from pz_connectors.hosting.guest import Guest

    Guest(descriptor).serve()


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
elif __name__ == "__mp_main__":  # In a worker that multiprocessing has spawned.
    furnish(**json.loads(os.environ[_SETUP]))
