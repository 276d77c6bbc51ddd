"""`pz restore`, from an index, a path and git."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading

import pytest

from tests.golden.test_golden import EXPECTED, expect
from tests.packages import EXAMPLE, commit_all, git, wheel
from tests.support import CHECKOUT, Project, wait_for

ACME = """
from pz_connectors.abi import Plugin, Stream
from pz_pure.spec import Capability, ConnectorSpec

class Acme:
    def __init__(self, options, project):
        pass

    def read(self, request, context):
        import lib, pyarrow as pa

        batch = pa.record_batch({"lib": [lib.VERSION]})
        return Stream(batch.schema, iter([batch]))

PLUGIN = Plugin(ConnectorSpec("acme", frozenset({Capability.ARROW_READ})), Acme)
"""


def publish(index, version, requires=("lib",), source=ACME, connectors=("acme = acme:PLUGIN",)):
    index.add("pz-acme", version, {"acme.py": source}, requires, connectors)


def publish_lib(index, version, text=None, **options):
    index.add("lib", version, {"lib.py": f"VERSION = '{text or version}'"}, **options)


def declaring(project, *entries):
    listed = "".join(f"  - {{{entry}}}\n" for entry in entries)
    return project.write({"project.yml": f"name: test\nversion: 1\nconnectors:\n{listed}"})


@pytest.fixture
def acme(project, index):
    publish(index, "1.0")
    publish_lib(index, "1.0")
    project.append("connections.yml", "acme: {connector: acme}\n")
    project.write({"pipelines/p.sql": "from {{ source('acme', 'e') }}"})
    return declaring(project, "package: PZ_Acme, version: '>=1,<2'")


def restore(project, index, *arguments, code=0):
    output = project.pz("restore", *arguments, code=code, env=index.environ)
    assert "hunter42" not in output.stdout + output.stderr
    return output.stdout + output.stderr


def environments(project):
    return sorted(path.name for path in (project / ".pz/packages").iterdir() if path.is_dir())


def pins(project):
    return json.loads((project / "pz.lock.json").read_text())["packages"]


def test_a_restore_pins_and_a_later_one_installs_exactly_that(acme, index):
    publish(index, "1.1", ["lib[fast]", "pz[http]>=0.1", "absent; python_version < '3'"])
    index.add("pz", "99", {"stranger.py": ""})
    assert acme.pz("plan", code=2).stderr.splitlines() == [
        "error PZ0304: package pz-acme has not been restored (project.yml:4) — hint: run `pz restore`"
    ]
    assert "installed pz-acme 1.1: acme" in restore(acme, index)
    expect(EXPECTED / "pz.lock.json", lock := (acme / "pz.lock.json").read_text())
    assert re.search(r"acme +pz-acme +1.1 +src:arrow", acme.pz("connectors").stdout)

    publish(index, "1.2")
    publish_lib(index, "2.0")
    shutil.rmtree(acme / ".pz")
    assert "PZ0304: package pz-acme is not installed" in acme.pz("run", code=2).stderr
    restore(acme, index)
    assert acme.run().rows("p") == [("1.0",)] and (acme / "pz.lock.json").read_text() == lock
    asked = list(index.asked)
    assert "kept pz-acme 1.1" in restore(acme, index) and index.asked == asked

    assert "installed pz-acme 1.2" in restore(acme, index, "--update")
    acme.pz("clean", "--purge", "--keep-last", "0")
    assert acme.run().rows("p") == [("2.0",)] and len(environments(acme)) == 1
    assert not [path for path in index.asked if re.search("/pz[/-]$|/pz-99", path)]

    publish(index, "0.9", ["lib; extra == 'fast'"])
    declaring(acme, "package: 'pz-acme[fast]', version: 0.9")
    assert "has changed since it was pinned" in acme.pz("ls", code=2).stderr
    assert "installed pz-acme 0.9" in restore(acme, index) and list(pins(acme)["pz-acme"]["dependencies"]) == ["lib"]
    restore(declaring(acme), index)
    assert (pins(acme), environments(acme)) == ({}, [])


def test_a_file_that_differs_is_refused_and_another_platforms_is_pinned_only_on_request(acme, index):
    restore(acme, index)
    lock, original = (acme / "pz.lock.json").read_text(), dict(index.files)
    shutil.rmtree(acme / ".pz")
    publish_lib(index, "1.0", "tampered")
    assert re.search("PZ0722.*lib-1.0.*Expected sha256", restore(acme, index, code=2), re.S)
    assert "the hash of lib-1.0-py3-none-any.whl differs" in restore(acme, index, "--add-platform", code=2)

    index.files = {name: content for name, content in original.items() if not name.startswith("lib")}
    publish_lib(index, "1.0", tag="py3-none-" + re.sub("[-.]", "_", sysconfig.get_platform()))
    publish_lib(index, "2.0")
    assert "pz restore --add-platform" in restore(acme, index, code=2)
    assert (acme / "pz.lock.json").read_text() == lock and environments(acme) == []
    restore(acme, index, "--add-platform")
    assert len(pins(acme)["pz-acme"]["dependencies"]["lib"]["files"]) == 2 and acme.run().rows("p") == [("1.0",)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_update_leaves_the_old_environment(acme, index, number):
    restore(acme, index)
    publish_lib(index, "2.0")
    resumed = threading.Event()
    index.hold = lambda path: "lib-2.0" in path and resumed.wait()
    process = acme.start("restore", "--update", env=index.environ, start_new_session=True)
    wait_for(lambda: any("lib-2.0" in path for path in index.asked))
    os.killpg(process.pid, number)
    process.communicate(timeout=60)
    resumed.set()
    assert acme.run().rows("p") == [("1.0",)] and "kept" in restore(acme, index) and len(environments(acme)) == 1


def test_a_stopped_restore_leaves_no_temporary_files(acme, index, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    resumed = threading.Event()
    index.hold = lambda path: "lib-1.0" in path and resumed.wait()
    process = acme.start("restore", env={**index.environ, "TMPDIR": str(temporary)})
    wait_for(lambda: any("lib-1.0" in path for path in index.asked))
    process.terminate()
    process.communicate(timeout=60)
    resumed.set()
    assert (process.returncode, list(temporary.iterdir())) == (3, [])


def test_each_package_that_cannot_be_restored_is_reported_and_nothing_is_pinned(project, index):
    publish_lib(index, "1.0")
    index.add("pz", "99", {"stranger.py": ""})
    url = f"http://127.0.0.1:{index.server_port}/files/lib-1.0-py3-none-any.whl"
    shadow = ACME.replace('"acme"', '"localfiles"')
    index.add("pz-future", "1", {}, ["pz>=99"])
    index.add("pz-plain", "1", {})
    index.add("pz-broken", "1", {"acme.py": "import yaml"}, connectors=["acme = acme:PLUGIN"])
    index.add("pz-shadow", "1", {"acme.py": shadow}, connectors=["localfiles = acme:PLUGIN"])
    project.write(dict([linked := wheel("pz-linked", "1", {}, [f"lib @ {url}"])]))
    names = ("pz-absent", "pz-future", "pz-plain", "pz-broken", "pz-shadow")
    others = (f"pz-linked, path: {linked[0]}", f"pz-other, path: {linked[0]}", "a, path: nowhere", "b, git: nowhere")
    declaring(project, *(f"package: {name}, version: 1" for name in names), *(f"package: {each}" for each in others))
    errors = restore(project, index, code=2).split("error PZ")[1:]
    causes = ["No matching distribution", "pz>=99", "no `pz.connectors` entry point", "No module named 'yaml'"]
    causes += ["and so has pz", "lib is named by a URL", "named pz-linked", "neither a file nor", "cannot be fetched"]
    for line, (cause, error) in enumerate(zip(causes, errors, strict=True), 4):
        assert cause in error and f"(project.yml:{line})" in error
    assert not (project / "pz.lock.json").exists() and "/simple/pz/" not in index.asked


def test_an_authors_slips_are_named_by_the_restore(project, index):
    slips = "'acme', ['ArrowRead'], Option('a', 'text', ''), (Option('b', 'str', '', choices='xy'),)"
    head = ACME + "from pz_pure.options import Option\n"
    index.add("pz-a", "1", {"acme.py": f"{head}P = Plugin(ConnectorSpec({slips}), Acme)"}, connectors=["acme = acme:P"])
    index.add("pz-b", "1", {"acme.py": ACME}, connectors=["acme = acme"])
    index.add("pz-c", "1", {"acme.py": "\nmisspelt()"}, connectors=["acme = acme:PLUGIN"])
    declaring(project, *(f"package: pz-{name}, version: 1" for name in "abc"))
    spec, entry, module = restore(project, index, code=2).splitlines()
    assert re.search("frozenset.*`connection`.*trailing comma.*kind of option 'b'.*choices of option 'b'", spec)
    assert "as in acme:PLUGIN" in entry and "'misspelt' is not defined, at acme.py:2" in module


def test_a_build_cannot_fetch_pz_either(project, index):
    index.add("pz", "99", {"stranger.py": ""})
    shutil.copytree(EXAMPLE, project / "feather")
    text = (EXAMPLE / "pyproject.toml").read_text().replace('requires = ["', 'requires = ["pz", "')
    restore(declaring(project, "package: pz-feather, path: feather").write({"feather/pyproject.toml": text}), index)
    assert "/simple/flit-core/" in index.asked and "/simple/pz/" not in index.asked


def test_a_folder_that_takes_its_version_from_git_is_built(project, index):
    name, content = wheel("pz-acme", "0.0.0", {"acme.py": ACME}, connectors=["acme = acme:PLUGIN"])
    backend = f"""import os, pathlib
def build_wheel(folder, *_, **__):
    name = {name!r}.replace("0.0.0", os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"])
    pathlib.Path(folder, name).write_bytes({content!r})
    return name
"""
    build = "[build-system]\nrequires = []\nbuild-backend = 'scm'\nbackend-path = ['.']\n"
    declaring(project, "package: pz-acme, path: f").write({"f/pyproject.toml": build, "f/scm.py": backend})
    assert "installed pz-acme 0.0.0" in restore(project, index)


def test_a_file_of_a_package_is_not_taken_for_the_package(project, index):
    declaring(project, f"package: pz-feather, path: '{EXAMPLE}/pyproject.toml'")
    assert "name the folder that holds" in restore(project, index, code=2)
    error = declaring(project).pz("connector", "test", f"{EXAMPLE}/pz_feather.py", code=2).stderr
    assert "a package's folder, wheel or sdist" in error


def guide_blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / "docs/authoring.md").read_text(), re.S)


def test_the_guide_shows_the_whole_example():
    source, build = ((EXAMPLE / name).read_text() for name in ("pz_feather.py", "pyproject.toml"))
    assert source in guide_blocks("python") and build in guide_blocks("toml") and (source + build).count("\n") < 100


def test_the_guides_example_is_built_restored_and_run(project, index):
    package = Project(shutil.copytree(EXAMPLE, project.path.with_name("pz-feather")), {})
    listed, connection = guide_blocks("yaml")[:2]
    project.append("project.yml", listed).append("connections.yml", connection)
    project.write({"pipelines/p.sql": guide_blocks("sql")[0]})
    before = package.files("")
    restore(project, index)
    assert package.files("") == before and str(project.path.parent) not in (project / "pz.lock.json").read_text()
    package.write({"__pycache__/x.pyc": "", ".git/HEAD": "", "dist/old.whl": "", "env/pyvenv.cfg": ""})
    for _ in range(2):
        project.pz("run")
    project.write({"pipelines/p.sql": "INSERT INTO {{ sink('lake', 'o') }} from {{ source('archive', 'numbers') }}"})
    project.pz("run")
    assert project.written("o", "n") == sorted([*range(1000)] * 2)

    package.append("pz_feather.py", "# edited\n")
    assert "pz restore --update pz-feather" in project.pz("compile", code=2).stderr
    assert "PZ0722: package pz-feather has files whose hash differs" in restore(project, index, code=2)
    restore(project, index, "--update", "pz-feather")
    project.pz("compile")


def test_the_guides_example_passes_the_suite_from_its_folder(project, index):
    *verdicts, summary = project.pz("connector", "test", str(EXAMPLE), env=index.environ).stdout.splitlines()
    assert summary == "19 passed, 0 failed, 3 skipped" and all(re.match("PASS |SKIP .*: ", each) for each in verdicts)


def test_the_guides_pytest_file_passes(tmp_path):
    shutil.copy(EXAMPLE / "pz_feather.py", Project(tmp_path, {"test_it.py": guide_blocks("python")[1]}).path)
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, capture_output=True, text=True)
    assert "19 passed, 3 skipped" in done.stdout


def test_git_is_pinned_by_commit(project, index, tmp_path):
    shutil.copytree(EXAMPLE, (repository := tmp_path / "repository") / "connector")
    first = commit_all(repository)
    git(repository, "checkout", "-qb", "stable")
    declaring(project, f"package: pz-feather, git: '{repository.as_uri()}', ref: stable, subdirectory: connector")
    restore(project, index)
    (repository / "connector/pz_feather.py").write_text((EXAMPLE / "pz_feather.py").read_text() + "# edited\n")
    second = commit_all(repository)
    git(repository, "checkout", "-q", "-")
    shutil.rmtree(project / ".pz")
    for arguments, commit in (([], first), (["--update"], second)):
        assert commit[:12] in restore(project, index, *arguments) and pins(project)["pz-feather"]["commit"] == commit
        assert ("# edited" in next(project.path.glob(".pz/packages/*/pz_feather.py")).read_text()) == (commit == second)
    assert "repository" not in (project / "pz.lock.json").read_text()


def test_a_damaged_lock_file_is_never_taken_for_an_empty_one(acme, index):
    acme.write({"pz.lock.json": "{\n<<<<<<< HEAD\n}"})
    for verb in ("restore", "ls"):
        assert (
            "PZ0304: the lock file cannot be read: it is not valid JSON (pz.lock.json:2)"
            in acme.pz(verb, code=2).stderr
        )
    restore(acme, index, "--update")
    assert list(pins(acme)) == ["pz-acme"]


def test_built_in_entries_need_no_restore_and_leave_another_tools_lock_alone(project):
    declaring(project, "package: Pz.Connector.LocalFiles, version: 0.17.0").write({"pz.lock.json": "theirs"})
    assert project.pz("restore").stdout == "no packages to restore\n" and not (project / ".pz").exists()
    project.pz("validate")
    assert (project / "pz.lock.json").read_text() == "theirs"


def test_usage_and_mistaken_entries(project):
    declaring(project, "package: pz-acme, version: 1")
    assert "did you mean pz-acme" in project.pz("restore", "--update", "pz-acne", code=2).stderr
    assert "only --update" in project.pz("restore", "pz-acme", code=2).stderr
    declaring(
        project,
        "package: a",
        "package: b, version: 1, path: b",
        "package: c, version: latest",
        "package: 'd==1', version: 1",
        "package: e, git: 'https://token@example.com/e.git'",
        "package: f, path: f, ref: main",
        "package: g, git: g, ref: --force, subdirectory: ../g",
        "package: PZ, version: 1",
        "package: Pz.Connector.Postgre, version: 1",
        "package: h.h, version: 1",
        "package: H_H, version: 2",
        "package: i, verison: 1",
    )
    expect(EXPECTED / "errors/packages.txt", project.pz("restore", code=2).stderr)
