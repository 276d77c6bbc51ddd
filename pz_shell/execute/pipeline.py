"""The executors of a Pipeline and of a Check."""

from pz_pure.artifacts.events import Notice
from pz_pure.compile.manifest import Check, Pipeline
from pz_pure.run.checks import Leniency, check_sql, violation, wants_samples
from pz_pure.run.landing import pipeline_placement
from pz_pure.run.messages import Deferred, Failed, Finished, Start
from pz_shell.execute.job import Job


def build_pipeline(job: Job, pipeline: Pipeline, start: Start) -> Finished | Deferred:
    name, staging = start.node, job.staging
    if start.attempt > 1:
        staging.drop(name)
    where = pipeline_placement(pipeline, start.may_defer)
    if where == "table":
        return Finished(name, job.work(staging.create_table(name, pipeline.sql))._replace(staged_as="table"))
    staging.create_view(name, pipeline.sql)
    if where == "deferred":
        return Deferred(name, job.work()._replace(staged_as="view"))
    return Finished(name, job.work(staging.count(name))._replace(staged_as="view"))


def run_check(job: Job, check: Check, now_ms: int, lenient: Leniency) -> Finished | Failed:
    name, sql = job.node.name, check_sql(check, now_ms, lenient)
    [(count,)] = job.staging.rows(sql.violations)
    if not count:
        return Finished(name, job.work())
    names = [column.name for column in job.staging.columns(sql.samples)]
    error = violation(check, count, names, job.staging.rows(sql.samples) if wants_samples(check) else [])
    if check.check.fails_the_run:
        return Failed(name, job.work(count), error)
    job.emit(Notice("warning", f"{name}: {error.code}: {error.message}"))
    return Finished(name, job.work(count))
