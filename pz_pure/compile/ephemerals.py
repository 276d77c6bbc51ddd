"""Ephemeral pipelines have no node. A preview or a unit test of one needs it to."""

from dataclasses import replace

from pz_pure.project.model import Project


def ephemerals(project: Project) -> set[str]:
    return {name for name, each in project.pipelines.items() if each.sidecar.materialization == "ephemeral"}


def with_tables(project: Project, names: set[str]) -> Project:
    """The project with these pipelines as tables."""
    pipelines = project.pipelines
    tables = {n: pipelines[n]._replace(sidecar=pipelines[n].sidecar._replace(materialization="table")) for n in names}
    return replace(project, pipelines={**pipelines, **tables})
