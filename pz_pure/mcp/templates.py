"""A client's template may not touch the environment. Masking a value is no help against code that can transform it.

The test is on the syntax tree, so no branch that is taken only in a run can hide a use.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from jinja2 import TemplateError, nodes

from pz_pure.codes import Code
from pz_pure.compile.sandbox import Sandbox
from pz_pure.document import Entries
from pz_pure.problems import Place, Problem, Problems, Refusal, in_order
from pz_pure.project import settings
from pz_pure.project.variables import references
from pz_pure.project.yaml_text import parse_yaml

_IMPORTS = (nodes.Import, nodes.FromImport, nodes.Include, nodes.Extends)


def _tree(file: str, text: str) -> nodes.Template:
    """One that cannot be parsed cannot be rendered either."""
    with suppress(TemplateError, Refusal, RecursionError, SyntaxError):
        return Sandbox().parse(text, file, file)
    return nodes.Template([])


def _from_environment(files: Mapping[str, str]) -> set[str] | None:
    """The `vars` that hold a `${NAME}`. None if that cannot be told."""
    doc = parse_yaml(settings.FILE, files.get(settings.FILE, "")).value_or(None)
    if not isinstance(doc, Entries):
        return None
    declared = settings.top_options(doc, []).section("vars")
    return {each.key for each in declared.entries if next(references(each.value), None)}


def _constant(node: nodes.Node | None) -> str | None:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else None


def _uses(
    tree: nodes.Node, variables: Collection[str] | None, macros: Mapping[str, bool], files: Mapping[str, bool]
) -> Iterator[tuple[str, int]]:
    """`macros` and `files` say of each whether it reaches the environment."""
    calls = {id(call.node): call for call in tree.find_all(nodes.Call)}
    for name in (each for each in tree.find_all(nodes.Name) if each.ctx == "load"):
        call = calls.get(id(name))
        if call and name.name == "var":
            asked = _constant(call.args[0]) if call.args else None
            if variables is None or asked in variables or (variables and asked is None):
                yield "this var()", name.lineno
        elif (call and (name.name == "env" or macros.get(name.name))) or name.name == "__call":
            yield f"{name.name}()", name.lineno
        elif name.name in macros and not call:  # As a value, a macro leads to the renderer and so to all the others.
            yield f"macro {name.name} as a value", name.lineno
    for node in tree.find_all(_IMPORTS):
        file = _constant(getattr(node, "template", None))
        if any(files.values()) if file is None else files.get(file) or files.get(f"macros/{file}"):
            yield "this macro file", node.lineno


def environment_uses(file: str, template: str, files: Mapping[str, str]) -> Problems:
    """`files` are the project's."""
    variables = _from_environment(files)
    trees = {path: _tree(path, text) for path, text in files.items() if path.startswith("macros/")}
    defined = [(path, node) for path, tree in trees.items() for node in tree.body if isinstance(node, nodes.Macro)]
    macros, homes = {macro.name: False for _, macro in defined}, dict.fromkeys(trees, False)

    def reaches(*parts: nodes.Node) -> bool:
        return any(next(_uses(nodes.Template([part]), variables, macros, homes), None) for part in parts)

    before = None
    while before != (macros, homes):
        before = dict(macros), dict(homes)
        homes |= {path: reaches(*tree.body) for path, tree in trees.items()}
        for path, macro in defined:  # A macro sees what its file sets and imports.
            macros[macro.name] |= reaches(macro, *(n for n in trees[path].body if not isinstance(n, nodes.Macro)))
    hint = "use a constant or a plain var(), or ask the user to write this pipeline"
    return in_order(
        Problem(Code.USES_ENVIRONMENT, f"{what} can read the environment", Place(file, line), hint)
        for what, line in _uses(_tree(file, template), variables, macros, homes)
    )
