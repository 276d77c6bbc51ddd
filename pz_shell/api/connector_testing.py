"""`connector test`."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import Literal, NamedTuple

from returns.result import Failure, Result, Success

from pz_connectors.conformance import VECTORS, NotApplicable, Trial
from pz_pure.codes import Code
from pz_pure.document import Doc, Entries
from pz_pure.masking import Masker
from pz_pure.problems import Place, Problem, Problems, Refusal, suggest
from pz_pure.project.connections import secrets_in
from pz_pure.project.packages import Package, normal_name
from pz_pure.project.trial import TrialConfig, read_trial, side_options
from pz_pure.project.yaml_text import parse_yaml
from pz_pure.spec import Capability, ConnectorSpec
from pz_pure.spec_flaws import spec_flaws
from pz_shell.api.compiling import Workspace
from pz_shell.api.connectors import specs_at
from pz_shell.execute.connections import missing_modules
from pz_shell.execute.failures import failure_of
from pz_shell.execute.lone import lone_job
from pz_shell.packages.contents import copied, is_package
from pz_shell.packages.installing import install, tools_for
from pz_shell.packages.restored import specs_in

_Offered = Result[Mapping[str, ConnectorSpec], Problems]


class Verdict(NamedTuple):
    status: Literal["PASS", "FAIL", "SKIP"]
    vector: str
    detail: str = ""


def test_connector(
    workspace: Workspace,
    target: str,
    config: Path | None = None,
    on_verdict: Callable[[Verdict], None] = lambda _: None,
) -> Result[list[Verdict], Problems]:
    """`target` is a connector's name, or the path of a package. A failure means that no vector ran."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pz-"))).resolve()
        return Result.do(
            _run(workspace, settings, config.resolve().parent if config and settings.sample else scratch, on_verdict)
            for doc in _config(config)
            for specs in _offered(workspace, target, scratch, stack)
            for settings in read_trial(doc, specs, workspace.environ)
        )


def _config(file: Path | None) -> Result[Doc, Problems]:
    if file is None:
        return Success(Entries(Place("--config")))
    try:
        return parse_yaml(str(file), file.read_text(encoding="utf-8-sig")).alt(lambda problem: (problem,))
    except (OSError, UnicodeError) as error:
        return Failure((Problem(Code.BAD_YAML, f"cannot read this: {error}", Place(str(file)), "correct --config"),))


def _offered(workspace: Workspace, target: str, scratch: Path, stack: ExitStack) -> _Offered:
    specs, unrestored = specs_at(workspace)
    if spec := specs.get(target):
        if flaws := "; ".join(spec_flaws(spec)):
            return Failure(
                (Problem(Code.CONNECTOR_MISSING, f"in connector {target}, {flaws}", None, "correct its spec"),)
            )
        if driver := missing_modules(spec):
            message, hint = f"connector {target} needs its driver", f"pip install '{driver.requirement}'"
            return Failure((Problem(Code.CONNECTOR_MISSING, message, None, hint),))
        return Success({target: spec})
    if is_package(Path(target)):
        return _installed(workspace, Path(target).resolve(), scratch, stack)
    hint = suggest(target, specs, "give a name that `pz connectors` lists, or a package's folder, wheel or sdist")
    if target in list(specs):
        hint = "it is installed but fails to import; `pz connectors` shows why"
    return Failure(unrestored or (Problem(Code.CONNECTOR_MISSING, f"there is no connector '{target}'", None, hint),))


def _installed(workspace: Workspace, path: Path, scratch: Path, stack: ExitStack) -> _Offered:
    """As a restore would install it, but for this test only."""
    package, environment = Package(path.name, "path", str(path), Place(path.name)), scratch / ".environment"
    try:
        with tools_for(package, workspace.environ) as builder:
            wheel = builder.build(copied(path, scratch, builder.scratch / "copy"))
            package = package._replace(name=normal_name(wheel.name.partition("-")[0]), wanted=str(wheel))
            with tools_for(package, workspace.environ) as tools:
                pin = install(tools, package, None, "resolve", scratch, environment)
    except Refusal as refusal:
        return Failure((refusal.problem,))
    specs = specs_in(environment, package.name, pin)
    stack.callback(specs[0].close)
    return Success({spec.name: spec for spec in specs})


def _run(workspace: Workspace, config: TrialConfig, directory: Path, tell: Callable[[Verdict], None]) -> list[Verdict]:
    """Entities get names that no one else has, because vectors replace what they hold."""
    spec, run, verdicts = config.spec, token_hex(3), list[Verdict]()
    mask = Masker(secrets_in(config.connection, spec.connection), config.variables)
    has_native = spec.can(Capability.NATIVE_SCAN, Capability.NATIVE_COPY)
    has_arrow = spec.can(Capability.ARROW_READ, Capability.ARROW_WRITE)
    tiers = {"[native]": True, "[arrow]": False} if has_native and has_arrow else {"": has_native}

    def trial(native: bool) -> Trial:
        return Trial(
            spec,
            workspace.registry.plugin_of(spec).connect(config.connection, directory),
            native,
            partial(lone_job, directory),
            lambda entity: side_options(config.read, spec.read, entity, []),
            lambda entity: side_options(config.write, spec.write, entity, []),
            prefix=f"pz_test_{run}_{len(verdicts)}_",
            sample=config.sample,
        )

    for label, native in tiers.items():
        for name, vector in VECTORS.items():
            try:
                vector(trial(native))
                verdict = Verdict("PASS", name + label)
            except NotApplicable as reason:
                verdict = Verdict("SKIP", name + label, str(reason))
            except AssertionError as error:
                verdict = Verdict("FAIL", name + label, mask(str(error)))
            except Exception as error:
                failure = failure_of(error, connector=True)
                verdict = Verdict("FAIL", name + label, mask(f"{failure.code}: {failure.message}"))
            verdicts.append(verdict)
            tell(verdict)
    return verdicts
