"""How much of a project and of its data a look at them may take in."""

from dataclasses import replace
from typing import Literal

from pz_pure.cases.reading import Csv, read_cases
from pz_pure.compile.ephemerals import ephemerals
from pz_pure.compile.graph import reachable
from pz_pure.compile.manifest import Manifest
from pz_pure.masking import Masker
from pz_pure.project.model import Capture, PipelineFile, Project, Read
from pz_pure.review.diff.rows import Sample, SinkRows
from pz_pure.spec import Capability, ConnectorSpec

_OF_A_TABLE = {"partition_column", "partitions", "publication", "capture_instance"}


def columns_from(spec: ConnectorSpec, read: Read) -> Literal["catalog", "header", "rows"]:
    """What it takes to learn a read's columns. A query runs, an object is fetched, and `skip_lines` picks any row."""
    given = {entry.key for entry in read.options.doc.entries} & {option.name for option in spec.read}
    if spec.can(Capability.IN_PLACE):
        return "rows" if "skip_lines" in given else "header"
    is_database = spec.can(Capability.APPLY_DELETES) and not spec.can(Capability.GATED_OPERATIONS)
    return "catalog" if is_database and given <= _OF_A_TABLE and not isinstance(read.sync, Capture) else "rows"


def with_masked_names(rows: SinkRows, mask: Masker) -> SinkRows:
    """A variable may have named a column."""
    samples = (Sample(s.fate, *(tuple(map(mask, cells)) for cells in s[1:])) for s in rows.samples)
    columns = (each._replace(name=mask(each.name)) for each in rows.columns)
    return rows._replace(keys=tuple(map(mask, rows.keys)), columns=tuple(columns), samples=tuple(samples))


def without(manifest: Manifest, names: set[str]) -> Manifest:
    """Without these nodes and all below them."""
    gone = reachable(names, manifest.children.__getitem__)
    return replace(manifest, nodes={name: node for name, node in manifest.nodes.items() if name not in gone})


def with_plain_tests(project: Project, sound: bool) -> Project:
    """Without the unit tests that name a file, or that would bind SQL that has not been judged `sound`.

    A test's `vars`, or an ephemeral pipeline, has the project rendered anew.
    """
    keep = sound and not ephemerals(project)

    def is_plain(pipeline: PipelineFile) -> bool:
        for case in read_cases(pipeline, []):
            contents = (fixture.content for fixture in (*case.given.values(), case.expect))
            if case.vars.entries or any(isinstance(each, Csv) and not each.is_inline for each in contents):
                return False
        return keep

    def thinned(pipeline: PipelineFile) -> PipelineFile:
        sidecar = pipeline.sidecar
        tests = (doc for doc in sidecar.tests if is_plain(pipeline._replace(sidecar=sidecar._replace(tests=(doc,)))))
        return pipeline._replace(sidecar=sidecar._replace(tests=tuple(tests)))

    return replace(project, pipelines={name: thinned(pipeline) for name, pipeline in project.pipelines.items()})
