"""Writes to both object stores, and what becomes of those that are cut off."""

import gzip
import re
import signal
import threading

import pytest

from tests.objects import hang_up, refuse
from tests.support import wait_for

DAYS = "from (values (1, date '2026-01-31', 'a/b'), (2, date '2026-02-01', null), (3, date '2026-02-01', 'a/b')) t(id, day, k)"
LARGE = "select i as id, repeat('x', 90) as pad from range(200000) t(i)"
"""Three parts of CSV."""
BY_ID = "format: 'csv', partition_by: 'id'"


def blank(request):
    request.reply(200)
    return True


def untokened(keys):
    return [re.sub("[0-9a-f]{32}", "TOKEN", key) for key in keys]


def test_names_and_formats(far, store):
    for options in ("strategy: 'replace'", "path: 'eu', format: 'json'", "strategy: 'replace', path: 'é &+/r.csv.gz'"):
        far.writing("select 1 as a", options).run().ok()
    assert untokened(store.names()) == ["eu/sales-TOKEN.json", "sales.parquet", "é &+/r.csv.gz"]
    assert store.table("sales.parquet").to_pydict() == {"a": [1]}
    assert gzip.decompress(store.get("é &+/r.csv.gz")) == b"a\n1\n" and store.uploads() == []


def test_the_root_is_a_prefix_only_in_its_own_bucket(on, s3):
    far = on(s3)
    for root in (f"s3://{s3.name}/p/q/", "another/p"):
        far.connect(root=root).writing("select 1", f"strategy: 'replace', bucket: '{s3.name}', path: 'x'").run().ok()
    assert s3.names() == ["p/q/x/sales.parquet", "x/sales.parquet"]


def test_replace_removes_its_own_appends_and_nothing_else(far, store):
    far.writing("select 1 as a where false", "format: 'json'").run().ok()
    assert store.names() == store.uploads() == []
    far.writing("select 1 as a", "format: 'json'").run().ok()
    others = [f"deeper/sales-{'0' * 32}.json", f"sales-eu-{'0' * 32}.json", "sales-eu.json", "sales.csv"]
    store.write(dict.fromkeys(others, "keep"))
    far.writing("select 1 as a where false", "format: 'json', strategy: 'replace'").run().ok()
    assert store.names() == [*others, "sales.json"] and store.get("sales.json") == b""


def test_partitions(far, store):
    dated = "strategy: 'replace', format: 'csv', path: 'by/{yyyy}/{MM}', partition_by: 'day'"
    far.writing(DAYS, dated).run().ok()
    far.writing(f"{DAYS} where id = 3", dated).run().ok()
    far.writing(DAYS, "path: 'keyed', partition_by: 'k'").run().ok()
    assert untokened(store.names()) == [
        "by/2026/01/sales.csv",
        "by/2026/02/sales.csv",
        "keyed/k=__HIVE_DEFAULT_PARTITION__/sales-TOKEN.parquet",
        "keyed/k=a%2Fb/sales-TOKEN.parquet",
    ]
    assert store.get("by/2026/02/sales.csv") == b"id,day,k\n3,2026-02-01,a/b\n"
    assert len(far.reading("path: 'keyed/*/*'").run().rows("t")) == 3


def test_a_large_file_goes_in_parts_that_are_repeated_alone_and_never_touch_the_disk(far, store):
    visible, on_disk = [], []

    def look(_):
        visible.extend(store.names())
        on_disk.extend(
            path for path in (far.project / ".pz").rglob("*") if path.is_file() and b"xxx" in path.read_bytes()[:99]
        )

    store.relay.cue(store.PART, refuse(*store.BUSY))
    store.relay.cue(store.PART, look, times=9)
    far.writing(LARGE, "strategy: 'replace', format: 'csv'").run().ok()
    assert store.get("sales.csv").decode() == "id,pad\n" + "".join(f"{n},{'x' * 90}\n" for n in range(200000))
    assert store.relay.count(store.PART) == 3 and visible == on_disk == []


def test_gzip_runs_across_parts(on, s3):
    on(s3).writing("select sha256(i::varchar) as h from range(260000) t(i)", "path: 'h.csv.gz'").run().ok()
    lines = gzip.decompress(s3.get(*s3.names())).split()
    assert (len(set(lines)), s3.relay.count(s3.PART)) == (260001, 2)


def test_a_row_that_fails_after_parts_were_sent_leaves_nothing(far, store):
    far.project.write({"pipelines/configs/t.yml": "pipeline: t\nmaterialization: view\n"})
    failing = "select sha256(i::varchar) || (case when i < 900000 then '' else error('late') end) as h from range(999999) t(i)"
    assert "late" in far.writing(failing, "format: 'csv'").run().error()
    assert store.relay.count(store.PART) and store.names() == store.uploads() == []


def test_a_failed_upload_leaves_nothing(far, store):
    store.relay.cue(store.PART, refuse(*store.DENIED), after=1, times=99)
    error = far.writing(LARGE.replace("200000", "1500000"), "format: 'csv'").run().error()
    assert error.startswith(f"PZ0531: {store.scheme}://{store.name}/sales-")
    assert store.names() == store.uploads() == []


def test_no_partition_is_published_unless_all_can_be(far, store):
    store.write({"id=1/sales.csv": "old"}).relay.cue(f"(?=.*3/sales){store.PART}", refuse(*store.DENIED))
    assert "id=3/sales.csv" in far.writing(DAYS, f"strategy: 'replace', {BY_ID}").run().error()
    assert (store.names(), store.get("id=1/sales.csv"), store.uploads()) == (["id=1/sales.csv"], b"old", [])


def test_ctrl_c_cancels_an_upload_whose_server_hangs(far, store):
    hanging, released = threading.Event(), threading.Event()
    store.relay.cue(store.PART, lambda r: (hanging.set(), released.wait(60), hang_up(r)), after=1, times=99)
    process = far.writing(LARGE, "format: 'csv'").start("run")
    try:
        wait_for(lambda: hanging.is_set() and store.relay.count(store.PART))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    finally:
        released.set()
    assert process.returncode == 3 and store.names() == store.uploads() == []


def killed_at(project, store, pattern, after=0, served=False):
    """Kills a run as it makes a request, which the store gets only if it is `served`."""

    def kill(request):
        process.kill()
        if served:
            store.relay.forward(request)
        return hang_up(request)

    store.relay.cue(pattern, kill, after=after, times=1 if served else 99)
    process = project.start("run")
    process.communicate(timeout=60)
    store.relay.calm()
    assert process.returncode == -9


@pytest.mark.parametrize("served", [False, True])
def test_a_retry_settles_an_append_that_was_killed_in_its_commit(far, store, served):
    project = far.writing("select 1 as id", "format: 'csv'")
    killed_at(project, store, store.COMPLETE, served=served)
    wait_for(lambda: len(store.names()) == served)
    project.pz("retry")
    assert untokened(store.names()) == ["sales-TOKEN.csv"]


def test_an_append_whose_object_is_gone_is_in_doubt(far, store):
    project = far.writing("select 1 as id", "format: 'csv'")
    killed_at(project, store, store.COMPLETE, served=True)
    wait_for(store.names)
    store.delete(*store.names())
    assert "PZ0712" in project.pz("retry", code=2).stderr


@pytest.mark.parametrize(("verb", "copies"), [("retry", 1), ("run", 2)])
def test_a_write_that_was_killed_between_files_is_finished(far, store, verb, copies):
    project = far.writing(DAYS, BY_ID)
    killed_at(project, store, store.COMPLETE, after=1)
    assert len(store.names()) <= 2
    project.pz(verb)
    assert untokened(store.names()) == [f"id={n}/sales-TOKEN.csv" for n in (1, 2, 3) for _ in range(copies)]
    assert store.uploads() == []


def test_the_next_write_cancels_a_dead_runs_uploads_and_no_others(on, s3):
    others = ["id=1/sales-eu.csv", "id=1/x/sales.csv", "sales.csv"]
    for key in others:
        s3.client.create_multipart_upload(Bucket=s3.name, Key=key)
    project = on(s3).writing(DAYS, BY_ID)
    killed_at(project, s3, r"^PUT .*\.pz-tmp")
    assert len(s3.uploads()) == 6 and s3.names() == []
    project.pz("retry")
    assert sorted(s3.uploads()) == others and len(s3.names()) == 3


def test_uploads_that_the_store_dropped_are_never_taken_for_published(on, s3):
    project = on(s3).writing(DAYS, BY_ID)
    killed_at(project, s3, s3.COMPLETE)
    s3.relay.cue(s3.COMPLETE, refuse(404, "NoSuchUpload"), times=6)
    assert "PZ0712" in project.pz("retry", code=2).stderr
    assert "stays incomplete" in "".join(project.run().ok().notes) and len(s3.names()) == 3


def test_a_commit_whose_answer_is_lost_appends_once(far, store):
    store.relay.cue(store.COMPLETE, lambda request: (store.relay.forward(request), hang_up(request)))
    if store.connector == "s3":
        store.relay.cue(store.COMPLETE, refuse(404, "NoSuchUpload"), after=1)
    far.writing("select 1 as id", "format: 'csv'").run().ok()
    assert [store.get(key) for key in store.names()] == [b"id\n1\n"]


def test_only_a_replace_needs_leave_to_list(far, store):
    store.relay.cue("^GET", refuse(*store.DENIED), times=99)
    assert far.writing("select 1").run().error().startswith("PZ0531") and store.names() == []
    far.writing("select 1", "").run().ok()
    assert untokened(store.names()) == ["sales-TOKEN.parquet"]


def test_a_commit_needs_more_than_a_status_of_200(on, s3):
    """S3 sends its status before it has done the work."""
    project = on(s3).writing("select 1 as id", "format: 'csv'")
    s3.relay.cue(s3.COMPLETE, blank)
    project.run().ok()
    assert len(s3.names()) == 1
    s3.relay.cue(s3.COMPLETE, blank, times=99)
    assert project.run().error().startswith("PZ0713") and len(s3.names()) == 1


def test_a_commit_that_is_still_under_way_does_not_double_the_retry(far, store):
    project, held = far.writing("select 1 as id", "format: 'csv'"), []
    store.relay.cue(store.COMPLETE, lambda request: (held.append(request), refuse(*store.DENIED)(request)))
    project.run().error()

    def arrive(_):
        store.relay.forward(held[0])

    if store.connector == "s3":  # Azurite still takes the blocks of a blob that was deleted.
        store.relay.cue(store.LIST, arrive)
    project.retry().ok()
    assert untokened(store.names()) == ["sales-TOKEN.csv"] and store.uploads() == []


def test_an_append_that_looks_uncommitted_but_can_be_finished_is_not_doubled(on, s3):
    project = on(s3).writing(DAYS, BY_ID)
    s3.relay.cue(s3.COMPLETE, refuse(*s3.DENIED), times=99)
    project.run().error()
    assert "PZ0712" in project.pz("retry", code=2).stderr
    s3.relay.calm()
    project.pz("retry", "--assume-not-committed", "far.sales")
    assert untokened(s3.names()) == [f"id={n}/sales-TOKEN.csv" for n in (1, 2, 3)]


def test_a_damaged_list_is_named(on, s3):
    project = on(s3).writing(DAYS, BY_ID)
    s3.relay.cue(s3.COMPLETE, refuse(*s3.DENIED), times=3)
    project.run().error()
    (key,) = s3.names()
    for content in (b"", b"\xff", b"[1]", b'[true, [["x", "y"]]]'):
        s3.put(key, content)
        assert f"{key} is damaged" in project.run().error()
    s3.delete(key)
    project.run().ok()
    assert len(s3.names()) == 3 and s3.uploads() == []


def test_a_server_that_is_no_store_is_said_to_be_none(far, store):
    for pattern in ("^HEAD", store.LIST, *[r"^POST .*\?uploads", store.PART] * (store.connector == "s3")):
        store.relay.calm()
        store.relay.cue(pattern, blank, times=99)
        error = (far.reading() if pattern == "^HEAD" else far.writing("select 1")).run().error()
        assert error.startswith(f"PZ0721: {store.scheme}://{store.name}/") and "check `endpoint`" in error
