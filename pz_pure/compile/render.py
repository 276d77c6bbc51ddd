"""Renders pipelines, with the project's macros in scope."""

import re
from collections.abc import Callable, Mapping, MutableMapping
from functools import partial
from traceback import walk_tb
from typing import Any, TypeAlias

from jinja2 import BaseLoader, Environment, Template, TemplateError, TemplateNotFound, TemplateSyntaxError, nodes

from pz_pure import hidden
from pz_pure.codes import Code
from pz_pure.compile.calls import CONSTANTS, FUNCTIONS, Calls, RunConstants
from pz_pure.compile.sandbox import Instrument, Sandbox, as_text
from pz_pure.compile.syntax import ScribanBlock
from pz_pure.masking import Masker
from pz_pure.problems import Place, Problem, Refusal, suggest
from pz_pure.project.model import PipelineFile, Project

_CALL = "__call"
_REPEATED = {"source": Code.BAD_REFERENCE, "sink": Code.BAD_SINK}
# What a template's own expressions can raise: wrong operands, a missing key, a macro that calls itself for ever.
_USER_ERRORS = (TemplateError, ArithmeticError, LookupError, TypeError, ValueError, RecursionError, SyntaxError)
Trees: TypeAlias = dict[tuple[str, str], nodes.Template]
"""Parsed templates by file and text, which saves half the time of compiling a second version of a project."""


class Renderer(BaseLoader):
    def __init__(
        self, project: Project, environ: Mapping[str, str], constants: RunConstants, trees: Trees | None
    ) -> None:
        self._trees = trees
        self._start = partial(Calls, project=project, environ=environ, constants=constants)
        self._calls = self._start("")
        self._project = project
        texts = (*project.macros.values(), *(each.template for each in project.pipelines.values()))
        # A project's own macro of this name keeps working.
        shadowed = any("rejects" in text and re.search(r"\bmacro\s+rejects\s*\(", text) for text in texts)
        self._functions = tuple(name for name in FUNCTIONS if not (shadowed and name == "rejects"))
        self._sandbox = Sandbox()
        self._sandbox.loader = self
        self._sandbox.globals[_CALL] = self._invoke

    def share_macros(self) -> list[Problem]:
        """Make each top-level macro under macros/ callable by its name, from any template."""
        found, homes = [], dict.fromkeys((*self._functions, *CONSTANTS), "pz itself")
        for file, text in self._project.macros.items():
            try:
                tree = self._parse(file, text)
                self._sandbox.get_template(file)
            except (Refusal, *_USER_ERRORS) as error:
                found.append(self._problem(error, file))
                continue
            for macro in (node for node in tree.body if isinstance(node, nodes.Macro)):
                if macro.name in homes:
                    message = f"macro '{macro.name}' is already defined by {homes[macro.name]}"
                    found.append(Problem(Code.DUPLICATE_NAME, message, Place(file, macro.lineno), "rename it"))
                homes[macro.name] = file
                self._sandbox.globals[macro.name] = partial(self._macro, file, macro.name)
        return found

    def render(self, pipeline: PipelineFile) -> tuple[str | None, Calls]:
        """The text, or None after an error that is then among the calls' findings."""
        self._calls, self._sandbox.steps = self._start(pipeline.name), 0
        try:
            key = pipeline.file, pipeline.template
            tree = (self._trees or {}).get(key) or self._parse(*key)
            text = self._without_compiling(tree, pipeline.file)
            if text is not None and self._trees is not None:  # Compiling a tree changes it.
                self._trees[key] = tree
            return self._template(tree, pipeline.file).render() if text is None else text, self._calls
        except (Refusal, *_USER_ERRORS) as error:
            self._calls.found.append(self._problem(error, pipeline.file))
            return None, self._calls

    def load(self, environment: Environment, name: str, globals: MutableMapping[str, Any] | None = None) -> Template:
        file = name if name in self._project.macros else f"macros/{name}"
        if file not in self._project.macros:
            raise TemplateNotFound(name, f"there is no file '{name}' under macros/")
        return self._template(self._parse(file, self._project.macros[file]), file)

    def _macro(self, file: str, name: str, /, *args: object, **kwargs: object) -> object:
        return getattr(self._sandbox.get_template(file).module, name)(*args, **kwargs)

    def _invoke(self, name: str, file: str, line: int, /, *args: object, **options: object) -> object:
        return self._calls.invoke(name, Place(file, line), args, options)

    def _parse(self, file: str, text: str) -> nodes.Template:
        tree = self._sandbox.parse(text, file, file)
        for node in tree.find_all((nodes.Call, nodes.Dict, nodes.Const)):
            if isinstance(node, nodes.Const):
                _check_constant(node, file)
                continue
            if isinstance(node, nodes.Call):
                keys, code = [k.key for k in node.kwargs], _REPEATED.get(getattr(node.node, "name", ""))
            else:
                keys, code = [p.key.value for p in getattr(node, "items", ()) if isinstance(p.key, nodes.Const)], None
            if len(set(keys)) < len(keys):
                message = f"'{next(key for key in keys if keys.count(key) > 1)}' is given twice"
                raise Refusal(code or Code.BAD_TEMPLATE, message, Place(file, node.lineno), "keep one of them")
        return tree

    def _template(self, tree: nodes.Template, file: str) -> Template:
        instrumented = _Locate(file, self._functions).visit(tree).set_environment(self._sandbox)
        code = self._sandbox.compile(instrumented, file, file)
        return Template.from_code(self._sandbox, code, self._sandbox.make_globals(None))

    def _without_compiling(self, tree: nodes.Template, file: str) -> str | None:
        """Most pipelines only call pz's functions with constants. Compiling those to Python would triple their cost."""
        steps: list[Callable[[], object]] = []
        for output in tree.body:
            if not isinstance(output, nodes.Output):
                return None
            for part in output.nodes:
                match part:
                    case nodes.TemplateData():
                        steps.append(partial(str, part.data))
                    case nodes.Call(node=nodes.Name(name=name), dyn_args=None, dyn_kwargs=None) if (
                        name in self._functions
                    ):
                        constants = (nodes.Const, nodes.List, nodes.Dict, nodes.Pair, nodes.Keyword)
                        if not all(n is part.node or isinstance(n, constants) for n in part.find_all(nodes.Node)):
                            return None
                        args, options = [a.as_const() for a in part.args], dict(k.as_const() for k in part.kwargs)
                        steps.append(partial(self._invoke, name, file, part.lineno, *args, **options))
                    case _:
                        return None
        return hidden.join([as_text(step()) for step in steps])

    def _problem(self, error: Exception, file: str) -> Problem:
        ours = {file, *self._project.macros}
        frames = [Place(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
        at = next((place for place in reversed(frames) if place.file in ours), Place(file, 1))
        if isinstance(error, Refusal):
            problem = error.problem
            return Problem(problem.code, problem.message, problem.at or at, problem.hint)
        message, hint = str(error), "correct the expression"
        if isinstance(error, TemplateSyntaxError):
            message, at = error.message or "", Place(error.filename or file, error.lineno)
            hint = error.hint if isinstance(error, ScribanBlock) else "check this tag's quotes, commas and brackets"
            if re.search("end of comment|unexpected char|end of template|unexpected '\\?'", message):
                hint += "; put SQL that holds {{, {% or {# in {% raw %} ... {% endraw %}; `a ?? b` is `a | default(b)`"
        elif isinstance(error, RecursionError):
            message, hint = "the template nests too deeply", "check for a macro that calls itself"
        if unknown := re.match(r"No filter named '(.*)'", message):
            hint = suggest(unknown[1], (name for name in self._sandbox.filters if name[0] != "_"))
        elif unknown := re.fullmatch(r"'(\w+)' is undefined", message):
            names = (name for name in (*FUNCTIONS, *CONSTANTS, *self._sandbox.globals) if name[0] != "_")
            hint = suggest(unknown[1], names, f"quote it if it is text, or write var('{unknown[1]}') for a variable")
        mask = Masker((), {**self._project.variables, **self._calls.variables})
        return Problem(Code.BAD_TEMPLATE, mask(message), at, hint)


class _Locate(Instrument):
    """Tells pz's functions which file and line they are called from."""

    def __init__(self, file: str, functions: tuple[str, ...]) -> None:
        self._file, self._functions = file, functions

    def _located(self, call: nodes.Call, name: str) -> nodes.Call:
        call.node = nodes.Name(_CALL, "load", lineno=call.lineno)
        call.args = [nodes.Const(name), nodes.Const(self._file), nodes.Const(call.lineno), *call.args]
        return call

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        called = node.node
        return (
            self._located(node, called.name)
            if isinstance(called, nodes.Name) and called.name in self._functions
            else node
        )

    def visit_Name(self, node: nodes.Name) -> nodes.Node:
        if node.name not in CONSTANTS or node.ctx != "load":
            return node
        return self._located(nodes.Call(node, [], [], None, None, lineno=node.lineno), node.name)


def _check_constant(node: nodes.Const, file: str) -> None:
    """Jinja parses these two, but cannot compile the one, and no file can hold the other."""
    at = Place(file, node.lineno)
    if node.value == float("inf"):
        raise Refusal(Code.BAD_TEMPLATE, "the number is too large", at, "put it in quotes")
    if isinstance(node.value, str) and not node.value.isascii() and re.search("[\\ud800-\\udfff]", node.value):
        raise Refusal(Code.BAD_TEMPLATE, "an escape stands for half a character", at, "write the character itself")
