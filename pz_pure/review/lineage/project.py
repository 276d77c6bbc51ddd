"""Manifest -> Lineage. Each pipeline is read once, against the shapes of its parents."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial

from sqlglot import exp

from pz_pure.compile.calls import cte_name
from pz_pure.compile.delivery import contract_cursor_type
from pz_pure.compile.manifest import Manifest, Pipeline, SinkWrite, SourceLoad
from pz_pure.document import value_of
from pz_pure.hidden import show
from pz_pure.masking import Masker
from pz_pure.problems import Place
from pz_pure.project.model import Feed, Incremental, Read
from pz_pure.review.lineage.model import OTHERS, Column, How, Input, Lineage, Partial, Table
from pz_pure.review.lineage.pieces import Piece, pieces
from pz_pure.review.lineage.queries import shape_of
from pz_pure.review.lineage.scopes import Cursor, Surroundings
from pz_pure.review.lineage.shapes import EITHER, Field, Shape, Trace, either, mixed
from pz_pure.run import rejects
from pz_pure.samples.marks import redacted_in_read
from pz_pure.spec import Capability
from pz_pure.sqltext import fold, rejects_table


def lineage_of(manifest: Manifest, asked: tuple[str, str] | None = None) -> Lineage:
    """`asked` is a node and a column that it is taken to have, if its columns are not all known."""
    tracer = _Tracer(manifest)
    for name, node in manifest.nodes.items():
        match node.work:
            case SourceLoad():
                tracer.source(name, node.work)
            case Pipeline():
                for piece in pieces(node, node.work):
                    tracer.pipeline(piece)
            case SinkWrite():
                tracer.sink(name, node.work)
        if node.quarantines:
            spec = manifest.connections[node.connection].spec if node.connection else None
            tracer.rejects(name, ("record", "file") if spec and not spec.can(Capability.TRACKS_FILES) else ("record",))
    names = _names(tracer.tables, tracer.shapes, asked)
    done: dict[str, Table] = {}
    for name, table in tracer.tables.items():
        done[name] = _finished(table, tracer.shapes[name], names[name], tracer.marked.get(name, set()), done)
    return done


class _Tracer:
    def __init__(self, manifest: Manifest) -> None:
        self.tables: dict[str, Table] = {}
        self.shapes: dict[str, Shape] = {}
        self.marked: dict[str, set[str]] = {}
        """The columns that each node redacts."""
        self._mask = Masker((), manifest.variables)
        self._cursors: dict[str, Cursor] = {}
        self._readable: dict[str, tuple[str, Shape]] = {}
        """By the name that SQL uses, each node and what its readers see."""

    def source(self, name: str, load: SourceLoad) -> None:
        read, sliced = load.read, load.read.sync is not None
        types = {show(column.name): self._mask(str(column.type)) for column in read.contract or ()}
        added = show(read.options.values.get("file_column"))
        if added:
            types = {column: kind for column, kind in types.items() if fold(column) != fold(added)} | {added: "VARCHAR"}
        if cursor := added if isinstance(read.sync, Feed) else cursor_shown(read):
            self._cursors[name] = Cursor(fold(cursor), contract_cursor_type(read) == "date")
        names = [*types] if read.contract else [*dict.fromkeys(filter(None, [*types, cursor])), OTHERS]
        fields = (Field(each, Trace(how=How.LOADED, sliced=sliced)) for each in names)
        fields = (f._replace(trace=f.trace._replace(copy_of=(name, fold(f.name)))) if sliced else f for f in fields)
        self.marked[name] = {fold(show(column)) for column in redacted_in_read(read)}
        columns = {fold(column): Column(column, How.LOADED, (), kind) for column, kind in types.items()}
        self._add(Table(name, "source", load.at, (), columns), Shape(tuple(fields), slices=(name,) * sliced))

    def pipeline(self, piece: Piece) -> None:
        origin, parents = piece.origin, dict.fromkeys(piece.parents)
        if origin.name in self.tables:
            return

        def read(table: exp.Table) -> Shape | None:
            if table.catalog or (found := self._readable.get(fold(f"{table.db}.{table.name}"))) is None:
                return None
            parents.setdefault(found[0])  # It may be named without ref().
            return found[1]

        shape = shape_of(Surroundings(piece.sql, read, piece.parents, self._cursors))
        self.marked[origin.name] = {fold(name) for name, _ in origin.sidecar.redacted}
        table = Table(origin.name, "pipeline", Place(origin.file), tuple(sorted(parents)), {}, sql=piece.sql)
        self._add(table._replace(kind="ephemeral") if origin.sidecar.materialization == "ephemeral" else table, shape)

    def sink(self, name: str, sink: SinkWrite) -> None:
        self.tables[name] = Table(name, "sink", sink.at, (sink.pipeline,), {})
        self.shapes[name] = self._readable[fold(f"staging.{sink.pipeline}")][1]

    def rejects(self, name: str, with_values: Collection[str]) -> None:
        """Those of the rejects' columns that are `with_values` may hold any of the node's."""
        whole = mixed(each.used for each in self._readable[fold(f"staging.{name}")][1].fields)._replace(sliced=False)
        fields = (Field(each.name, whole if each.name in with_values else Trace()) for each in rejects.COLUMNS)
        self._readable[fold(f"staging.{rejects_table(name)}")] = name, Shape(tuple(fields))

    def _add(self, table: Table, shape: Shape) -> None:
        def seen(name: str, trace: Trace) -> Trace:
            return Trace(frozenset([Input(table.name, name)]), How.COPIED, trace.sliced, trace.copy_of)

        fields = [Field(f.name, seen(f.name, f.trace), exact=f.exact) for f in shape.fields if f.name != OTHERS]
        if shape.others:
            dropped = frozenset.intersection(*(each.without for each in shape.others))
            without = frozenset(name for name in dropped if shape.find(name) is None).union(shape.named)
            fields.append(Field(OTHERS, seen(OTHERS, either(each.trace for each in shape.others)), without))
        self.tables[table.name], self.shapes[table.name] = table, shape
        written = f".{cte_name(table.name)}" if table.kind == "ephemeral" else f"staging.{table.name}"
        self._readable[fold(written)] = (
            table.name,
            replace(shape, fields=tuple(fields), rows=Trace(sliced=shape.rows.sliced)),
        )


def cursor_shown(read: Read) -> str | None:
    """Its name as artifacts may show it."""
    if not isinstance(read.sync, Incremental):
        return None
    given = read.options.section("sync").find("cursor")
    return str(show(value_of(given.value))) if given else read.sync.cursor


def _names(
    tables: Mapping[str, Table], shapes: Mapping[str, Shape], asked: tuple[str, str] | None
) -> dict[str, dict[str, str]]:
    """By node, the columns that it does not name but must have, since the SQL below it reads them."""
    names: dict[str, dict[str, str]] = {name: {} for name in tables}
    if asked and asked[0] in names:
        names[asked[0]][fold(asked[1])] = asked[1]
    for name in reversed(list(tables)):
        shape = shapes[name]
        traces = [shape.rows, *(each.trace for each in shape.fields), *map(shape.find, names[name].values())]
        wanted = {each for trace in traces if trace for each in trace.inputs if each.column and not each.doubt}
        for node, column, _ in sorted(wanted):
            if column and fold(column) not in shapes[node].named:
                names[node].setdefault(fold(column), column)
    return names


def _finished(table: Table, shape: Shape, wanted: Mapping[str, str], marked: set[str], done: Lineage) -> Table:
    fields = {fold(each.name): each for each in shape.fields if each.name != OTHERS}
    if shape.others:
        # What a parent is now known to have comes through the * as well.
        passed = {i.node for each in shape.others for i in each.trace.inputs if i.column == OTHERS}
        known = {key: column.name for node in sorted(passed) for key, column in done[node].columns.items()}
        for key, name in sorted({**{each: each for each in marked}, **wanted, **known}.items()):
            if key != OTHERS and key not in fields and (trace := shape.find(name)):
                fields[key] = Field(name, trace)
        rest = either(each.trace for each in shape.others)
        fields[OTHERS] = Field(OTHERS, rest.doubted(EITHER) if shape.others[1:] else rest)
    spelled = partial(_spelled, done)
    columns = {}
    for key, (name, trace, *_) in fields.items():
        inputs = spelled(trace.inputs)
        above = [done[i.node].columns.get(fold(i.column)) for i in inputs if i.column is not None]
        kinds = {column and column.type for column in above} if trace.how is How.COPIED else {None}
        kind = kinds.pop() if len(kinds) == 1 and not any(each.doubt for each in inputs) else None
        redacted = key in marked or any(column and column.redacted for column in above)
        declared = table.columns.get(key)
        columns[key] = Column(name, trace.how, inputs, declared.type if declared else kind, redacted, _plain(trace))
    return table._replace(columns=columns, rows=spelled(shape.rows.inputs), partials=_plain(shape.rows))


def _plain(trace: Trace) -> frozenset[Partial]:
    return frozenset(each._replace(serial=0) for each in trace.partials)


def _spelled(done: Lineage, inputs: Iterable[Input]) -> tuple[Input, ...]:
    """In order, each as its own node spells it, and without a doubt about one that is also certain."""

    def respelled(each: Input) -> Input:
        column = done[each.node].columns.get(fold(each.column)) if each.column else None
        return each._replace(column=column.name) if column else each

    every = set(map(respelled, inputs))
    kept = (each for each in every if not each.doubt or each._replace(doubt="") not in every)
    return tuple(sorted(kept, key=lambda each: (bool(each.doubt), each.node, each.column or "", each.doubt)))
