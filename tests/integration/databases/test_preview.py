"""`pz preview --fresh` on databases."""

from pz_shell.api import looking
from pz_shell.api.compiling import Workspace
from pz_shell.api.previewing import preview_fresh
from tests.integration.databases.test_capture import SOURCE, into, merge, pg, slots  # noqa: F401


def test_only_a_slice_is_read(on, db):
    db("CREATE TABLE e (id int, v numeric)", f"INSERT INTO e VALUES {', '.join(f'({n}, 1)' for n in range(9))}")
    project = on(db).write({"pipelines/t.sql": "select count(v) as n from {{ source('db', 'e') }}"})
    for rows, sliced in ((4, True), (9, False)):
        shown = preview_fresh(Workspace(project.path), "t", slice_rows=rows).unwrap()
        assert (shown.sample.rows, shown.sliced) == (((str(rows),),), sliced)


def test_change_capture_is_read_as_a_snapshot_and_its_slot_is_left_alone(into, pg, sqlite):  # noqa: F811
    contract = "columns: {id: 'int', name: {type: 'varchar', redact: true} }, sync:"
    sql = f"{merge()} from {SOURCE.replace('sync:', contract)}"
    project = into(sqlite).write({"pipelines/t.sql": sql.replace("<", "{{ ").replace(">", " }}")})
    workspace, positions = Workspace(project.path), "SELECT confirmed_flush_lsn::text FROM pg_replication_slots"
    assert len(preview_fresh(workspace, "t").unwrap().sample.rows) == 3 and not slots(pg)
    project.run().ok()
    pg("INSERT INTO e VALUES (4, 'd')")
    before = pg(positions)
    assert len(preview_fresh(workspace, "t").unwrap().sample.rows) == 4 and pg(positions) == before
    assert project.run().ok().nodes["src_pg__e"].work.rows == 1
    changes = looking.staging_query(workspace, "select id, name as n from staging.src_pg__e__changes")
    assert changes.unwrap().sample.rows == (("4", "•••"),)
