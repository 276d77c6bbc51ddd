"""The functions that templates call. They record what was asked for; the graph checks it later."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pz_pure.codes import Code
from pz_pure.document import Entries, Entry, Value, doc_of, value_of
from pz_pure.hidden import Hidden, HiddenText
from pz_pure.problems import Place, Problem, Refusal, suggest
from pz_pure.project.model import Project
from pz_pure.project.variables import unset
from pz_pure.sqltext import rejects_table, staged

FUNCTIONS = ("source", "ref", "sink", "var", "env", "watermark", "rejects")
CONSTANTS = ("this", "run_id", "run_started_at")
SINK_MARK = "__pz_sink__"


class RunConstants(NamedTuple):
    run_id: str = "00000000T000000000Z-0000"
    run_started_at: str = "1970-01-01T00:00:00.0000000+00:00"


class EntityCall(NamedTuple):
    connection: str
    entity: str
    options: Entries


def source_table(connection: str, entity: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", f"src_{connection}__{entity}")


def watermark_mark(number: int) -> str:
    return f"__pz_watermark_{number}__"


def cte_name(pipeline: str) -> str:
    return f"__pz_cte__{pipeline}"


@dataclass
class Calls:
    """What one pipeline's template called while it rendered."""

    pipeline: str
    project: Project
    environ: Mapping[str, str]
    constants: RunConstants
    sources: list[EntityCall] = field(default_factory=list)
    sinks: list[EntityCall] = field(default_factory=list)
    watermarks: list[EntityCall] = field(default_factory=list)
    refs: dict[str, Place] = field(default_factory=dict)
    rejects: dict[str, tuple[str, Place]] = field(default_factory=dict)
    """By node, with its name as it was written."""
    variables: dict[str, str] = field(default_factory=dict)
    found: list[Problem] = field(default_factory=list)

    def invoke(self, name: str, at: Place, args: tuple[object, ...], options: Mapping[str, object]) -> Value:
        functions: dict[str, Callable[[], Value]] = {
            "source": lambda: self._source(_entity_call(name, Code.BAD_REFERENCE, at, args, options)),
            "sink": lambda: self._sink(_entity_call(name, Code.BAD_SINK, at, args, options)),
            "ref": lambda: self._ref(at, *_names(name, Code.BAD_REFERENCE, at, args, options, "pipeline")),
            "var": lambda: self._var(at, *_lookup(name, at, args, options)),
            "env": lambda: self._env(at, *_lookup(name, at, args, options)),
            "watermark": lambda: self._watermark(
                at, *_names(name, Code.BAD_WATERMARK, at, args, options, "connection", "entity")
            ),
            "rejects": lambda: self._rejects(at, args, options),
            "this": lambda: f"staging.{self.pipeline}",
            "run_id": lambda: self._constant(at, name, self.constants.run_id),
            "run_started_at": lambda: self._constant(at, name, self.constants.run_started_at),
        }
        return functions[name]()

    def _source(self, call: EntityCall) -> str:
        self.sources.append(call)
        return f"staging.{source_table(call.connection, call.entity)}"

    def _sink(self, call: EntityCall) -> str:
        self.sinks.append(call)
        return SINK_MARK

    def _watermark(self, at: Place, connection: str, entity: str) -> str:
        self.watermarks.append(EntityCall(connection, entity, Entries(at)))
        return watermark_mark(len(self.watermarks) - 1)

    def _ref(self, at: Place, name: str) -> str:
        target = self.project.pipelines.get(name)
        if target is None:
            hint = suggest(name, self.project.pipelines, f"create pipelines/{name}.sql, or correct the name")
            self.found.append(Problem(Code.BAD_REFERENCE, f"ref() names the unknown pipeline '{name}'", at, hint))
            return "staging.unknown"
        self.refs.setdefault(target.name, at)
        return cte_name(target.name) if target.sidecar.materialization == "ephemeral" else f"staging.{target.name}"

    def _rejects(self, at: Place, args: tuple[object, ...], options: Mapping[str, object]) -> str:
        wanted = ("pipeline",) if len(args) == 1 else ("connection", "entity")
        names = _names("rejects", Code.BAD_REFERENCE, at, args, options, *wanted)
        node = source_table(*names) if names[1:] else names[0]
        self.rejects.setdefault(node, (".".join(names), at))
        return staged(rejects_table(node))

    def _var(self, at: Place, name: str, default: tuple[Value, ...]) -> Value:
        if name in self.project.vars or default:
            return self.project.vars.get(name, *default)
        hint = suggest(name, self.project.vars, "declare it under `vars:` in project.yml, or pass it with --vars")
        raise Refusal(Code.BAD_TEMPLATE, f"var() names the unknown variable '{name}'", at, hint)

    def _env(self, at: Place, name: str, default: tuple[Value, ...]) -> Value:
        if name in self.environ:
            self.variables[name] = self.environ[name]
            return HiddenText.of(self.environ[name], f"${{{name}}}")
        if default:
            return default[0]
        self.found.append(unset(name, at))
        return HiddenText.of("0", f"${{{name}}}")

    def _constant(self, at: Place, name: str, value: str) -> str:
        message = f"{name} makes this pipeline's SQL differ on every run"
        self.found.append(Problem(Code.RUN_CONSTANT, message, at, "use it only in columns that record the load"))
        return HiddenText.of(value, f"${{{name}}}")


def _names(
    function: str, code: Code, at: Place, args: tuple[object, ...], options: Mapping[str, object], *wanted: str
) -> list[str]:
    names = [str(arg) for arg in args]  # An undefined name raises here, with its own message.
    if options or len(args) != len(wanted) or not all(isinstance(arg, str) for arg in args):
        form = ", ".join(f"'{name}'" for name in wanted)
        raise Refusal(code, f"{function}() takes a quoted {' and '.join(wanted)}", at, f"write {function}({form})")
    if any(isinstance(name, Hidden) for name in names):
        hint = "names appear in artifacts; use a fixed name, and put the variable in an option such as `path`"
        raise Refusal(code, f"a name in {function}() comes from the environment", at, hint)
    return names


def _entity_call(
    function: str, code: Code, at: Place, args: tuple[object, ...], options: Mapping[str, object]
) -> EntityCall:
    connection, entity = _names(function, code, at, args, {}, "connection", "entity")
    entries = tuple(Entry(at, key, doc_of(value, at)) for key, value in options.items())
    return EntityCall(connection, entity, Entries(at, entries))


def _lookup(
    function: str, at: Place, args: tuple[object, ...], options: Mapping[str, object]
) -> tuple[str, tuple[Value, ...]]:
    """A name, and its default if a second argument gives one."""
    (name,) = _names(function, Code.BAD_TEMPLATE, at, args[:1] if len(args) == 2 else args, options, "name")
    return name, tuple(value_of(doc_of(default, at)) for default in args[1:])
