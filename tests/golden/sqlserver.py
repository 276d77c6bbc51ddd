"""Every kind of statement that the SQL Server connector sends. No server is needed to build them."""

from pz_connectors.abi import Query, ReadRequest, Removal, WriteRequest
from pz_connectors.databases import applying, fitting, selecting
from pz_connectors.databases.fields import Target
from pz_connectors.databases.options import Table
from pz_connectors.sqlserver import change_tables, statements
from pz_connectors.sqlserver.dialect import SqlServer
from pz_pure.columns.types import Column, parse_type
from pz_pure.options import Options
from pz_pure.plan.predicate import Combine, Compare, Constant
from pz_pure.plan.pushdown import Pushdown
from pz_pure.project.model import Read, Write
from pz_pure.state.marks import parse_mark
from pz_pure.state.slices import Bounds, Edge
from pz_shell.store.tables import Tables

DIALECT, TABLE = SqlServer(), Table("sales", "o'rder]s")
LATIN = "SQL_Latin1_General_CP1_CI_AS"
FIELDS = statements.fields_of(
    [
        (None, "id", "int", None, False, True),
        (None, "code", "varchar(10)", LATIN, False, False),
        (None, "name", "nvarchar(16)", LATIN, True, False),
        (None, "amount", "money", None, True, False),
        (None, "seen", "datetime2(7)", None, True, False),
        (None, "made", "datetime", None, True, False),
        (None, "paid", "bit", None, True, False),
        (None, "doc", "xml", None, True, False),
    ]
)
DATA = {"id": "bigint", "code": "varchar", "name": "varchar", "amount": "decimal(9,2)", "seen": "timestamp"}
MORE = {"at": "timestamptz", "tags": "varchar[]", "key": "uuid", "raw": "blob", "big": "ubigint", "note": "varchar"}
ROW = "SELECT 3000000000 id, 'a' code, repeat('😀', 9) AS name, 1.5 amount, timestamp '2026-01-01' seen, now() \"at\", ['a'] tags, uuid() AS key, 'a'::blob raw, 1 big, null note"


def columns(types):
    return [Column(name, parse_type(kind)) for name, kind in types.items()]


def fits(types, target, write, ask):
    pairs = fitting.paired(columns(types), TABLE, target, write)
    survey = fitting.survey_sql(DIALECT, pairs, write, ROW)
    return fitting.fitted(DIALECT, pairs, write, survey and ask(survey)[0])


def _write(
    types, target, ask, strategy, keys=(), policy="fail_on_change", order_by=(), on_delete=None, removal=None, **options
):
    write = Write(
        strategy, keys, (), policy, Options({"tablock": True, **options}), order_by=order_by, on_delete=on_delete
    )
    script = applying.script(
        DIALECT, TABLE, target, fits(types, target, write, ask), WriteRequest("", write, "0", removal=removal)
    )
    steps = (step for step in (*script.steps, *script.commit) if not isinstance(step, applying.Load))
    return [sql for step in steps for sql in (getattr(step, "sql", step), *getattr(step, "statements", ()))]


def _store():
    tables, entry = Tables(DIALECT, "pz", "o'project"), {"scope": "watermarks", "state_key": "a.b"}
    return [
        *tables.migrating(0),
        *(DIALECT.lock("name", release) for release in (False, True)),
        tables.select("run_id, seq, lines", "run_journal", run_id=["a", "b"]),
        tables.delete("state", **entry),
        tables.insert("state", {**entry, "payload": "{}", "updated_at": "now"}),
        tables.update("runs", {"events_dropped": 0, "results": "{}"}, run_id="a"),
    ]


def _capture():
    fields = [*change_tables.HEADER, *FIELDS[:3]]
    relation = change_tables.changes_relation("sales_orders", FIELDS[:3], "2A", "FF")
    carriers = [DIALECT.carrier(field, DIALECT.quote(field.name), None) for field in fields]
    return [
        change_tables.DATABASE_SQL,
        *(
            each(TABLE, "sales_orders").rstrip(";")
            for each in (change_tables.range_sql, change_tables.enabling, change_tables.disabling)
        ),
        change_tables.columns_sql("sales_orders"),
        selecting.select(selecting.sending(carriers), relation, None),
    ]


def _reads():
    edge = Edge(parse_mark("2026-01-02 03:04:05.678"), True)
    tests = (
        ("code", "=", "text", "o'k"),
        ("name", "<", "text", "b"),
        ("paid", "=", "boolean", "true"),
        ("made", ">", "DATE", "2026-01-05"),
    )
    predicate = Combine("AND", tuple(Compare(name, operator, (Constant(*value),)) for name, operator, *value in tests))
    arguments = {"since": "$watermark", "@until": "$watermark_upper", "region": "o'k", "top": 5, "all": True}
    read = Read(None, Options({"procedure": "sales.changes", "parameters": arguments}))
    request = ReadRequest("e", read, Pushdown(None, predicate), bounds=Bounds("seen", edge, None, True))
    carriers = [DIALECT.carrier(field, DIALECT.quote(field.name), None) for field in FIELDS]
    where = selecting.row_filter(DIALECT, selecting.wanted_fields(FIELDS, request, ""), request)
    relation, split = selecting.as_relation("select * from sales.orders;"), FIELDS[4]
    parts = selecting.partition_tests(
        DIALECT, split, selecting.cuts("2026-01-01T00:00:00", "2026-01-04T00:00:00.1234567", 3, False)
    )
    return {
        "read": [selecting.select(selecting.sending(carriers), DIALECT.table(TABLE), where)],
        "partitions": [
            selecting.select(DIALECT.extremes(split, "[seen]"), relation, None),
            *(selecting.select("[id] AS c0", relation, part) for part in parts),
        ],
        "procedure": [
            statements.call(request),
            statements.converted(statements.call(request._replace(bounds=None)), FIELDS),
        ],
    }


def sections(ask):
    """`ask` runs a query in DuckDB."""
    target = Target(FIELDS)
    catalog = [
        statements.exists(TABLE),
        statements.describing(f"SELECT * FROM {DIALECT.table(TABLE)}"),
        DIALECT.tables_in("sales"),
    ]
    return {
        "catalog": [
            statements.SESSION,
            *catalog,
            DIALECT.has_schema("sales"),
            DIALECT.create_schema("sales"),
            DIALECT.cascades(TABLE),
        ],
        **_reads(),
        "new table": _write(DATA | MORE, None, ask, "merge", ("id", "code"), columns={"amount": "decimal(12,2)"}),
        "append, which grows a sized column": _write(DATA, target, ask, "append", tablock=False),
        "merge on a natural key": _write(
            {"id": "int", "code": "varchar", "seen": "timestamp"}, target, ask, "merge", ("code",)
        ),
        "state store": _store(),
        "change capture": _capture(),
        **{
            f"on_delete: {how}, {what}": _write(
                {"id": "int", **marker}, target, ask, "merge", ("id",), "additive", (), how, removal
            )
            for how, marker in (("delete", {}), ("soft", {"_pz_deleted_at": "timestamptz"}))
            for what, removal in (("some keys", Removal(Query("", ()))), ("after a snapshot", Removal(None)))
        },
        "replace": _write({"code": "varchar"}, target, ask, "replace"),
        "replace by truncating": _write({"code": "varchar"}, target, ask, "replace", truncate=True),
        "merge that evolves": _write(
            DATA | {"note": "varchar"}, target, ask, "merge", ("id", "code"), "evolve", ("seen",)
        ),
    }
