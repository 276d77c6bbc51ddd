"""The warning for results that are partial, because a run sees only the new rows of an incremental source."""

from pz_pure.codes import Code
from pz_pure.compile.manifest import Manifest, Pipeline, SinkWrite
from pz_pure.compile.query import source_line
from pz_pure.problems import Place, Problem, Problems, in_order
from pz_pure.review.lineage.model import Lineage, Partial
from pz_pure.review.lineage.project import lineage_of
from pz_pure.review.lineage.tracing import Key, keys_of

_GROUPS = "group by the whole cursor, or merge the rows into a table and aggregate that in a flow that reads it in full"
_OUTER = "keep only the rows that have a new match, or read both sides in full"
_JOINS = "read one side in full, or merge each into a table and join those in a flow that reads them in full"


def partial_results(manifest: Manifest, lineage: Lineage | None = None) -> Problems:
    """One warning for each place in the SQL. A sink that compiling has warned of is left out."""
    sources = manifest.sources(manifest.nodes)
    if not any(load.read.sync for load in sources.values()):
        return ()
    whole = lineage or lineage_of(manifest)
    warned = {problem.at for problem in manifest.warnings if problem.code is Code.PARTIAL_RESULT}
    sinks = {n: w for n, node in manifest.nodes.items() if isinstance(w := node.work, SinkWrite) and w.at not in warned}
    pipelines = [node.work for node in manifest.nodes.values() if isinstance(node.work, Pipeline)]
    templates = {origin.name: origin.template for work in pipelines for origin in (work.origin, *work.inlined)}
    merges = [name for name, sink in sinks.items() if sink.write.strategy == "merge"]
    found = {place: sink for place, sink in _reaching(whole, list(sinks)).items() if place[1].function is None}
    found |= {place: sink for place, sink in _reaching(whole, merges).items() if place[1].function}
    problems: dict[tuple[Place, bool], Problem] = {}
    for (name, mark), sink in sorted(found.items(), key=lambda item: str(item[0])):
        at = Place(whole[name].at.file, source_line(templates[name], whole[name].sql, mark.line))
        keys = [sources[source].key for source in mark.sources]
        if mark.function:
            message = f"{mark.function} sees only the new rows of {' and '.join(keys)}"
            message += f", so the merge into {sink} overwrites earlier results with partial ones"
        else:
            message = f"the new rows of {keys[0]} are joined to only the new rows of {keys[-1]}"
            message += f", so {sink} misses matches that arrive in different runs"
        hint = _JOINS if not mark.function else _OUTER if mark.function.endswith("JOIN") else _GROUPS
        problem = Problem(Code.PARTIAL_RESULT, f"{name}: {message}", at, hint)
        problems.setdefault((at, mark.function is None), problem)
    return in_order(problems.values())


def _reaching(whole: Lineage, sinks: list[str]) -> dict[tuple[str, Partial], str]:
    """Each mark that affects the columns or the rows of these sinks, by its node, with one of the sinks."""
    tables = {name: name for name in sinks}
    columns: dict[Key, str] = {(name, key): name for name in sinks for key in whole[name].columns}
    found: dict[tuple[str, Partial], str] = {}
    for name in (name for name in reversed(list(whole)) if name in tables):
        table = whole[name]
        used = [
            (c.inputs, c.partials, columns[name, key]) for key, c in table.columns.items() if (name, key) in columns
        ]
        for inputs, marks, sink in (*used, (table.rows, table.partials, tables[name])):
            found |= {(name, mark): sink for mark in marks}
            columns |= dict.fromkeys(keys_of(whole, inputs), sink)
        tables |= dict.fromkeys(table.parents, tables[name])
    return found
