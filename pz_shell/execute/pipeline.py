"""The executors of a Pipeline and of a Check."""

from pz_pure.artifacts.events import Notice
from pz_pure.compile.manifest import Check, Pipeline
from pz_pure.run.checks import Leniency, check_sql, violation, wants_samples
from pz_pure.run.landing import pipeline_placement
from pz_pure.run.messages import Deferred, Failed, Finished, Start
from pz_pure.run.rejects import refusal
from pz_shell.execute.job import Job
from pz_shell.execute.quarantine import Keep, sift, violations


def build_pipeline(job: Job, pipeline: Pipeline, start: Start, run_id: str, keep: Keep) -> Finished | Deferred:
    name, staging = start.node, job.staging
    if start.attempt > 1:
        staging.drop(name)
    where = pipeline_placement(pipeline, start.may_defer)
    if where == "table":
        rows = staging.create_table(name, pipeline.sql)
        rejected = sift(staging, name, pipeline, run_id)
        # Past its limit a check fails and nothing is delivered, so the rows will come again.
        if rejected and all(violations(staging, name, n) <= (c.max_rejects or 0) for n, c in pipeline.sieves):
            keep(job, rejected)
        return Finished(name, job.work(rows - (rejected or 0))._replace(staged_as="table", rejected=rejected))
    staging.create_view(name, pipeline.sql)
    if where == "deferred":
        return Deferred(name, job.work()._replace(staged_as="view"))
    return Finished(name, job.work(staging.count(name))._replace(staged_as="view"))


def _judge_rejects(job: Job, check: Check, most: int, lenient: Leniency) -> Finished | Failed:
    """The pipeline has already taken the rows out."""
    name, count = job.node.name, violations(job.staging, check.pipeline, job.node.name)
    error = count and refusal(job.staging.count(check.pipeline), count, most, not lenient.sliced, ())
    if not error:
        return Finished(name, job.work(count))
    message = f"{check.check.type} on {check.pipeline}: {count} violation(s); {error.message}"
    return Failed(name, job.work(count), error._replace(message=message))


def run_check(job: Job, check: Check, now_ms: int, lenient: Leniency) -> Finished | Failed:
    if check.check.max_rejects is not None:
        return _judge_rejects(job, check, check.check.max_rejects, lenient)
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
