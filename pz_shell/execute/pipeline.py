"""The executors of a Pipeline and of a Check."""

from pz_pure.artifacts.events import Notice
from pz_pure.compile.manifest import Check, Manifest, Pipeline
from pz_pure.run.checks import Leniency, check_sql, offending_sql, violation, wants_samples
from pz_pure.run.landing import pipeline_placement
from pz_pure.run.messages import Deferred, Failed, Finished, Start
from pz_pure.run.rejects import check_refusal
from pz_pure.samples.marks import carried_by_query
from pz_shell.execute.job import Job
from pz_shell.execute.quarantine import Keep, sift, violations


def build_pipeline(
    job: Job, pipeline: Pipeline, start: Start, run_id: str, keep: Keep, lenient: Leniency
) -> Finished | Deferred:
    name, staging = start.node, job.staging
    if start.attempt > 1:
        staging.drop(name)
    where = pipeline_placement(pipeline, start.may_defer)
    if where == "table":
        rows = staging.create_table(name, pipeline.sql)
        rejected = sift(staging, name, pipeline, run_id)
        rows -= rejected or 0
        refusals = (check_refusal(c, rows, violations(staging, name, n), lenient.sliced) for n, c in pipeline.sieves)
        # If a check is going to fail, nothing is delivered, so the rows will come again.
        if rejected and not any(refusals):
            keep(job, rejected)
        return Finished(name, job.work(rows)._replace(staged_as="table", rejected=rejected))
    staging.create_view(name, pipeline.sql)
    if where == "deferred":
        return Deferred(name, job.work()._replace(staged_as="view"))
    return Finished(name, job.work(staging.count(name))._replace(staged_as="view"))


def _judge_rejects(job: Job, check: Check, lenient: Leniency) -> Finished | Failed:
    """The pipeline has already taken the rows out."""
    name, count = job.node.name, violations(job.staging, check.pipeline, job.node.name)
    error = check_refusal(check.check, job.staging.count(check.pipeline), count, lenient.sliced)
    if not error:
        return Finished(name, job.work(count))
    message = f"{check.check.type} on {check.pipeline}: {count} violation(s); {error.message}"
    return Failed(name, job.work(count), error._replace(message=message))


def run_check(job: Job, check: Check, manifest: Manifest, now_ms: int, lenient: Leniency) -> Finished | Failed:
    if check.check.max_rejects is not None:
        return _judge_rejects(job, check, lenient)
    name, sql = job.node.name, check_sql(check, now_ms, lenient, job.staging.computed)
    [(count,)] = job.staging.rows(sql.violations)
    if not count:
        return Finished(name, job.work())
    names = [column.name for column in job.staging.columns(sql.samples)]
    carried = carried_by_query(manifest, name, offending_sql(check, now_ms, lenient), check.pipeline)
    check = check._replace(redacted=(*check.redacted, *carried.hidden(names)))
    error = violation(check, count, names, job.staging.rows(sql.samples) if wants_samples(check) else [])
    if check.check.fails_the_run:
        return Failed(name, job.work(count), error)
    job.emit(Notice("warning", f"{name}: {error.code}: {error.message}"))
    return Finished(name, job.work(count))
