"""Where an environment keeps its state, runs and locks."""

from pathlib import Path
from typing import NamedTuple

from pz_pure.project.environments import HOMES, home_folder


class Home(NamedTuple):
    project: Path
    env: str = ""

    @property
    def folder(self) -> Path:
        return self.project / home_folder(self.env)

    @property
    def state(self) -> Path:
        return self.folder / "state"

    @property
    def runs(self) -> Path:
        return self.folder / "runs"

    def shown(self, path: Path) -> str:
        return path.relative_to(self.project).as_posix()


def homes(project: Path) -> list[Home]:
    """Of every environment that has run."""
    return [Home(project), *(Home(project, each.name) for each in sorted(project.glob(f"{HOMES}/*/")))]
