"""Bad records are set aside. A bad answer is not."""

import pytest

from tests.api_server import Reply, status
from tests.quarantine import counts, places, stored

NODE = "src_api__e"
READ = {"columns": {"id": "bigint", "v": "int[]"}, "pagination": {"strategy": "page"}, "on_error": "quarantine"}
NEW = {**READ, "query": {"after": "{{ watermark }}"}, "sync": {"mode": "incremental", "cursor": "id"}}


@pytest.mark.parametrize("tier", ["threads: 2", "force_universal: true"])
def test_records_keep_their_page_and_their_text(project, api, tier):
    pages = ['{"id":1,"v":[1]},{"id": 2.50}', 'null,{"id":3,"id":4},{"id":" 5"},{"id":6,"v":["x"]}', ""]
    api.cues = [Reply(f'{{"data":[{page}]}}'.encode()) for page in pages]
    run = api.connect(project.engine(tier), READ).run()
    assert run.rows("t") == [("1", "[1]"), ("5", None)] and counts(run, NODE) == (2, 4)
    assert sorted(places(project, NODE)) == [
        (1, '{"id": 2.50}'),
        (2, "null"),
        (2, '{"id":3,"id":4}'),
        (2, '{"id":6,"v":["x"]}'),
    ]


@pytest.mark.parametrize(
    "cues", [[None, *[status(503)] * 3], [None, Reply(b"<html>")], [{"data": [1, 2]}, {"data": []}]]
)
def test_an_outage_is_never_quarantined(project, api, cues):
    api.cues, api.tables["e"] = cues, [{"id": n, "v": "x" if n == 1 else []} for n in range(1, 6)]
    assert api.connect(project, NEW).run().error() and project.watermark("api.e") is None and not stored(project, NODE)


def test_a_capped_crawl_gets_past_a_page_of_rejects(project, api):
    api.tables["e"] = [{"id": n, "v": "x" if n in (3, 4, 5, 6, 9) else []} for n in range(1, 10)]
    api.connect(project, {**NEW, "max_pages": 1}).pz("run", "--until-caught-up")
    assert project.written("o") == [1, 2, 7, 8] and counts(project.run(), NODE) == (0, 0)
    assert len(stored(project, NODE)) == 5


def test_an_echoed_secret_is_not_shown(project, api):
    api.tables["e"] = [{"id": 1, "v": []}, {"id": "bad key s3cr3t-token"}]
    api.connect(project, READ, auth={"type": "bearer", "token": "${KEY}"})
    env = {"KEY": "s3cr3t-token"}
    said = project.pz("run", env=env).stdout + project.pz("rejects", "api.e", env=env).stdout
    assert "s3cr3t" not in said and "bad key ***" in said


def test_an_item_is_as_private_as_its_record(project, api):
    api.cues = [{"data": [{"id": "hush"}]}, {"data": [{"id": 1}, {"id": "x"}]}]
    each = {"path": "/users", "items": "/data", "fields": {"user": "/id"}}
    columns = {"id": "bigint", "user": {"type": "varchar", "redact": True}}
    api.connect(project, {"path": "/e/{{ item.user }}", "for_each": each, "columns": columns, "on_error": "quarantine"})
    project.write({"pipelines/r.sql": "from {{ rejects('api', 'e') }}"})
    said = project.pz("run", "--all").stdout + project.pz("rejects", "api.e").stdout
    said += project.pz("preview", "r", "--run", "latest").stdout
    said += project.pz("staging", "query", "--run", "latest", "--sql", f'from staging."rejects:{NODE}"').stdout
    assert "hush" not in said and said.count("is not exactly") == 4
