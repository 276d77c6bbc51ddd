"""pip and git, at work on one package in a scratch folder."""

import json
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

from pz_pure.codes import Code
from pz_pure.problems import Refusal
from pz_pure.project.packages import Package, normal_name
from pz_pure.restore.messages import complaint
from pz_pure.restore.pinning import Wheel
from pz_shell.packages.contents import file_hash, is_buildable

_PIP = (sys.executable, "-P", "-m", "pip", "--no-input", "--no-color", "--disable-pip-version-check")
_OTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""Set inside a git hook, where they would turn a checkout on the user's own files."""
_VERSION_OVERRIDES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)
"""For a build that would ask git for its version. The copy of a folder has no history."""


def _wheel(path: Path) -> Wheel:
    return Wheel(path.as_uri(), file_hash(path))


def _stand_in(folder: Path) -> Wheel:
    """An empty wheel with this pz's name and version. What an index holds under that name is someone else's."""
    release = version("pz")
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: pz\nVersion: {release}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path := folder / f"pz-{release}-py3-none-any.whl", "w") as wheel:
        for name, text in texts.items():
            wheel.writestr(f"pz-{release}.dist-info/{name}", text)
    return _wheel(path)


class Tools:
    """A failure is a Refusal."""

    def __init__(self, package: Package, scratch: Path, environ: Mapping[str, str]) -> None:
        self._package, self.scratch = package, scratch
        self._environ = {name: value for name, value in environ.items() if name not in _OTHER_REPOSITORY}
        self._environ["PIP_REQUIRE_VIRTUALENV"] = "0"
        self._environ["TMPDIR"] = str(scratch)  # A pip that is killed cannot clear up.
        self.stand_in = _stand_in(scratch)

    def refusal(self, cause: str, hint: str) -> Refusal:
        return Refusal(Code.RESTORE_FAILED, f"package {self._package.name} {cause}", self._package.at, hint)

    def _run(
        self, failure: str, hint: str, *command: str | Path, cwd: Path | None = None, defaults: Mapping[str, str] = {}
    ) -> str:
        """Returns the last line of the output."""
        try:
            done = subprocess.run(
                command,
                cwd=cwd,
                env={**defaults, **self._environ},
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=STDOUT,
                errors="replace",
            )
        except OSError as error:
            raise self.refusal(f"{failure}: {error}", f"install {command[0]}") from None
        if done.returncode:
            raise self.refusal(f"{failure}:{complaint(done.stdout, str(self.scratch))}", hint)
        return done.stdout.strip().rpartition("\n")[2]

    def _file(self, name: str, text: str) -> str:
        (self.scratch / name).write_text(text, encoding="utf-8")
        return (self.scratch / name).as_uri()

    def _pip(self, failure: str, hint: str, *arguments: str | Path, defaults: Mapping[str, str] = {}) -> None:
        """The constraint keeps a stranger's pz out of a build's own environment too."""
        builds = self._file("builds.txt", f"pz @ {self.stand_in.url}\n")
        self._run(failure, hint, *_PIP, *arguments, "--build-constraint", builds, defaults=defaults)

    def checkout(self, project: Path, commit: str | None) -> tuple[Path, str]:
        """The package's folder, at the commit or else at the entry's ref, and the commit."""
        package, clone = self._package, self.scratch / "clone"
        failure, hint = "cannot be fetched", "check `git` and `ref`, and that git can reach the repository"
        self._run(failure, hint, "git", "clone", "--quiet", "--", package.wanted, clone, cwd=project)
        if commit:
            hint = f"if the pinned commit is gone, run `pz restore --update {package.name}`"
        self._run(failure, hint, "git", "checkout", "--quiet", commit or package.ref or "HEAD", "--", cwd=clone)
        if (clone / ".gitmodules").exists():
            self._run(failure, hint, "git", "submodule", "--quiet", "update", "--init", "--recursive", cwd=clone)
        if not is_buildable(clone / package.subdirectory):
            raise self.refusal("has no pyproject.toml in its repository", "set `subdirectory` to the package's folder")
        return clone / package.subdirectory, self._run(failure, hint, "git", "rev-parse", "HEAD", cwd=clone)

    def build(self, source: Path) -> Path:
        if source.suffix == ".whl":
            return source
        folder, hint = self.scratch / "built", "correct the package, so that `pip wheel` builds it"
        bare = self._package.source == "path" and source.is_dir() and not (source / "PKG-INFO").exists()
        defaults = dict.fromkeys(_VERSION_OVERRIDES if bare else (), "0.0.0")
        self._pip("cannot be built", hint, "wheel", "--no-deps", "--wheel-dir", folder, source, defaults=defaults)
        return next(folder.iterdir())

    def named(self, wheel: Path) -> Wheel:
        if (name := normal_name(wheel.name.partition("-")[0])) != self._package.name:
            raise self.refusal(f"turns out to be named {name}", f"write `package: {name}`")
        return _wheel(wheel)

    def install(self, requirements: str, constraints: str, target: Path, pinned: bool) -> Any:
        """Returns pip's report."""
        failure, hint = "cannot be installed", "check its name, version and dependencies, and pip's indexes"
        if pinned:
            failure = "cannot be installed as pinned"
            hint = (
                "if the lock was made on another platform or Python, run `pz restore --add-platform`;"
                f" to accept other files, `pz restore --update {self._package.name}`"
            )
        self._pip(
            failure,
            hint,
            *("install", "--no-user", "--no-warn-conflicts", "--root-user-action=ignore", "--target", target),
            *("--requirement", self._file("requirements.txt", requirements)),
            *("--constraint", self._file("constraints.txt", constraints)),
            *("--report", report := self.scratch / "report.json"),
            *["--require-hashes"] * pinned,
        )
        return json.loads(report.read_bytes())
