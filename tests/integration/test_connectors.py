"""The conformance suite, and the engine's side of the connector ABI."""

import glob
import threading
import time

import pyarrow as pa
import pytest
import toy

from pz_connectors import localfiles
from pz_connectors.abi import Stream
from pz_connectors.conformance import VECTORS, NotApplicable
from pz_pure.artifacts.events import NodeCompleted, NodeStarted
from pz_pure.plan.budget import QUEUE_BATCHES
from pz_shell.api.conformance import trial
from pz_shell.execute.channel import Channel
from tests.support import wait_for

PASSWORD = "p@ss w/rd'9"
SUBJECTS = [(kind, native) for kind in ("csv", "tsv", "json", "parquet") for native in (True, False)] + [("toy", False)]


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize(("kind", "native"), SUBJECTS)
def test_conformance(tmp_path, kind, native, vector):
    if kind == "toy":
        subject = trial(toy.PLUGIN, tmp_path, {}, native=native)
    else:
        subject = trial(
            localfiles.PLUGIN,
            tmp_path,
            {"root": "o'neil [2026]"},
            native=native,
            read=lambda entity: {"path": f"{glob.escape(entity)}/*.{kind}"},
            write=lambda _: {"format": kind},
        )
    try:
        VECTORS[vector](subject)
    except NotApplicable as reason:
        pytest.skip(str(reason))


def test_the_suite_catches_a_connector_that_publishes_early(tmp_path):
    subject = trial(toy.PLUGIN, tmp_path, {}, native=False, write=lambda _: {"fault": "publish_early"})
    with pytest.raises(AssertionError):
        VECTORS["nothing_shows_before_commit_or_after_abort"](subject)


@pytest.fixture
def project(project):
    return project.append("connections.yml", "toy:\n  connector: toy\n")


@pytest.mark.parametrize(("fault", "cause"), [("wrong_type", "id double"), ("stop_iteration", "StopIteration")])
def test_a_faulty_stream_fails_its_node(project, fault, cause):
    run = project.write({"pipelines/p.sql": f"from {{{{ source('toy', 'e', fault: '{fault}') }}}}"}).run()
    assert cause in run.error() and run.statuses == {"src_toy__e": "failed", "p": "skipped"}


def test_the_engine_applies_the_contract_to_a_stream(project):
    project.write({"pipelines/p.sql": "INSERT INTO {{ sink('toy', 'e') }} select 2.6 as v, 1 as extra"}).run().ok()
    read = "from {{ source('toy', 'e', columns: {V: '%s'} ) }}"
    assert project.write({"pipelines/p.sql": read % "double"}).run().types("p") == {"V": "DOUBLE"}
    assert "PZ0706: column 'V' holds '2.6'" in project.write({"pipelines/p.sql": read % "int"}).run().error()


def test_a_sink_that_stops_reading_is_aborted(project):
    project.engine("batch_bytes: 1048576")
    run = project.write(
        {"pipelines/p.sql": "INSERT INTO {{ sink('toy', 'e', fault: 'stop_early') }} from range(999999)"}
    ).run()
    assert "did not read the stream" in run.error() and project.files("toy") == []


def test_the_queue_is_bounded():
    produced = []

    def batches():
        for number in range(100):
            produced.append(number)
            yield pa.record_batch({"n": [number]})

    channel = Channel(Stream(None, batches()), lambda: None, lambda *_: None)
    wait_for(lambda: len(produced) > QUEUE_BATCHES)
    time.sleep(0.1)
    assert len(produced) == QUEUE_BATCHES + 1
    assert sum(batch.num_rows for batch in channel.stream.batches) == 100


@pytest.mark.parametrize(("cap", "most"), [("", 3), ("  max_concurrency: 1\n", 1)])
def test_max_concurrency(project, cap, most):
    project.append("connections.yml", cap)
    project.write({f"pipelines/p{n}.sql": f"from {{{{ source('toy', 'e{n}', fault: 'slow') }}}}" for n in range(3)})
    running = peak = 0
    for what in project.run().ok().events:
        running += isinstance(what, NodeStarted) and what.node.kind == "SourceLoad"
        running -= isinstance(what, NodeCompleted) and what.result.node.kind == "SourceLoad"
        peak = max(peak, running)
    assert peak == most


def test_a_cancelled_stream_write_is_aborted(project):
    project.engine("batch_bytes: 1048576")
    project.write({"pipelines/p.sql": "INSERT INTO {{ sink('toy', 'e', fault: 'slow') }} from range(9999999)"})
    run = project.run(cancelled=lambda: bool(project.files("toy")))
    assert (run.outcome.exit_code, run.statuses["toy.e"], project.files("toy")) == (3, "skipped", [])
    wait_for(lambda: not any(thread.name.startswith("pz-") for thread in threading.enumerate()))


@pytest.mark.parametrize("spelling", ["${SECRET}", f'"{PASSWORD}"'])
@pytest.mark.parametrize(
    ("arguments", "code"), [(["run"], 1), (["run", "--log-format", "json"], 1), (["validate", "--connect"], 2)]
)
def test_a_secret_appears_nowhere(project, spelling, arguments, code):
    project.append("connections.yml", f"  password: {spelling}\n")
    project.write({"pipelines/p.sql": "from {{ source('toy', 'e', fault: 'leak') }}"})
    output = project.pz(*arguments, code=code, env={"SECRET": PASSWORD, "PZ_DEBUG": "1"})
    files = b"".join((project / ".pz" / name).read_bytes() for name in project.files(".pz"))
    everything = output.stdout + output.stderr + files.decode(errors="ignore")
    assert "refused: ***" in output.stdout + output.stderr
    assert not any(piece in everything for piece in ("p@ss", "p%40ss", "QHNzIHcvcmQn"))


def test_a_secret_of_a_read_is_masked_too(project):
    project.write({"pipelines/p.sql": "from {{ source('toy', 'e', fault: 'leak', passphrase: 'hunter42') }}"})
    output = project.pz("run", code=1).stdout
    files = b"".join((project / ".pz" / name).read_bytes() for name in project.files(".pz"))
    assert "refused: ***" in output and "hunter42" not in output + files.decode(errors="ignore")


def test_masking_leaves_node_names_alone_and_hides_env_values_in_errors(project):
    project.append("connections.yml", "  password: orders\n")
    sql = "select '{{ env('TOKEN') }}'::int from {{ source('toy', 'orders', fault: 'slow') }}"
    output = project.write({"pipelines/orders.sql": sql}).pz("run", code=1, env={"TOKEN": "hunter42"}).stdout
    assert "ok src_toy__orders" in output and "FAIL orders" in output and "${TOKEN}" in output
    assert "hunter42" not in output + "".join(
        (project / ".pz/target" / n).read_text() for n in project.files(".pz/target")
    )


def test_a_resolved_variable_is_checked_before_the_run(project):
    project.append("connections.yml", "  port: ${PORT}\n")
    project.write({"pipelines/p.sql": "from {{ source('toy', 'e', fault: 'slow') }}"}).pz("run", env={"PORT": "8080"})
    error = project.pz("run", code=2, env={"PORT": "hunter42"}).stderr
    assert "PZ0301: 'port'" in error and "hunter42" not in error
