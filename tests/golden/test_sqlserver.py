"""No SQL Server can be started here, so its statements are pinned and parsed, and the driver's interface is checked."""

import inspect
import re

import mssql_python
import pytest
import sqlglot
from mssql_python.connection_string_parser import _ConnectionStringParser

from pz_connectors.databases import fitting
from pz_connectors.databases.fields import Target
from pz_connectors.sqlserver import PLUGIN, change_tables, statements
from pz_pure.options import Options
from pz_pure.project.model import Write
from tests import servers
from tests.golden import sqlserver
from tests.golden.test_golden import EXPECTED, expect
from tests.support import query

SECTIONS = sqlserver.sections(query)


def test_the_statements_are_pinned():
    text = "\n".join(f"-- {title}\n" + "".join(f"{sql};\n" for sql in each) for title, each in SECTIONS.items())
    expect(EXPECTED / "sqlserver.sql", text)


@pytest.mark.parametrize("sql", [sql for each in SECTIONS.values() for sql in each])
def test_each_statement_parses_as_tsql(sql, caplog):
    """sqlglot takes what it does not know for an opaque command, so those forms are matched here. It lacks hints on INSERT."""
    unknown = r"SET IDENTITY_INSERT \[sales\]\.\[o'rder\]\]s\] ON|EXEC \(N'.*'\) WITH RESULT SETS \(\((c\d \w+(\(\w+\))?(, )?)+\)\)"
    if not re.fullmatch(unknown, sql):
        assert not any(
            tree.find(sqlglot.exp.Command) for tree in sqlglot.parse(sql.replace(" WITH (TABLOCK)", ""), read="tsql")
        )


@pytest.mark.parametrize(
    ("native", "kind", "fitting_value", "misfit"),
    [
        ("varchar(3)", "varchar", "'é€'", "'布'"),
        ("nvarchar(3)", "varchar", "'😀a'", "'😀😀'"),
        ("datetime", "timestamp", "'2026-01-01 00:00:00.997'", "'2026-01-01 00:00:00.999'"),
        ("datetime2(7)", "timestamp_ns", "'2026-01-01 00:00:00.1234567'", "'2026-01-01 00:00:00.12345678'"),
        ("datetimeoffset(0)", "timestamptz", "'9999-12-31 00:00:00'", "'infinity'"),
        ("float", "double", "1e308", "'nan'"),
        ("tinyint", "bigint", "255", "-1"),
    ],
)
def test_what_the_server_would_change_is_refused_first(native, kind, fitting_value, misfit):
    target = Target(
        statements.fields_of([(None, "v", native, sqlserver.LATIN if "char" in native else None, True, False)])
    )
    fits = sqlserver.fits({"v": kind}, target, Write("append", (), (), "additive", Options()), query)

    def convert(value):
        return query(
            f"SELECT c0::VARCHAR FROM ({fitting.converting(sqlserver.DIALECT, fits, sqlserver.TABLE, f'SELECT ({value})::{kind} AS v', ())})"
        )

    assert convert(fitting_value) == query(f"SELECT ({fitting_value})::{kind}::VARCHAR")
    with pytest.raises(Exception, match="column 'v'"):
        convert(misfit)


@pytest.mark.parametrize(
    ("texts", "kind"),
    [(["2026-01-01 10:00:00.1234560"], "TIMESTAMP"), (["2026-01-01 10:00:00.1234567"], "TIMESTAMP_NS")],
)
def test_a_seventh_digit_is_kept(texts, kind):
    field, rows = sqlserver.FIELDS[4], f"(SELECT unnest({texts}) AS c0)"
    found = sqlserver.DIALECT.inferred(
        field, query(f"SELECT {sqlserver.DIALECT.survey(field, 'c0')} FROM {rows}")[0][0], None
    )
    decoded = sqlserver.DIALECT.carrier(field, "c", found).decode("c0", lambda _: "error('no')")
    assert (str(found), query(f"SELECT ({decoded})::VARCHAR FROM {rows}")) == (kind, [(texts[0].rstrip("0"),)])


def test_the_driver_has_the_calls_and_keywords_that_the_link_uses():
    cursor = mssql_python.Cursor
    inspect.signature(cursor.bulkcopy_arrow).bind(None, "##t", [], timeout=0, table_lock=True, keep_nulls=True)
    inspect.signature(mssql_python.pooling).bind(enabled=False)
    assert all(map(callable, (cursor.arrow_batch, cursor.cancel, cursor.nextset)))
    options = {
        "host": "h",
        "port": 1,
        "database": "d",
        "user": "u",
        "authentication": "Active Directory Managed Identity",
    }
    keywords = statements.connection_keywords(Options(options))
    assert (
        all(map(_ConnectionStringParser.normalize_key, keywords)) and keywords["Authentication"] == "ActiveDirectoryMSI"
    )


def test_an_absent_server_is_a_passing_failure_that_shows_no_password(project):
    options = f"host: 127.0.0.1, port: {servers.free_port()}, database: d, user: u, password: 'p@ss;}}w', connect_timeout_seconds: 1"
    project.append(
        "connections.yml",
        f"db: {{connector: {PLUGIN.spec.name}, {options}, retry: {{max_attempts: 2, base_delay: 1ms}}}}\n",
    )
    run = project.sql("from <source('db', 'e')>")
    assert "PZ0713" in run.error() and "p@ss" not in run.error() and run.nodes["src_db__e"].attempts == 2


@pytest.mark.parametrize(
    "call",
    [
        "source('db', 'e', procedure: 'p', query: 'select 1')",
        "source('db', 'e', parameters: {a: 1} )",
        "source('db', 'e', procedure: 'p', parameters: {'a = 1; --': 1} )",
        "source('db', 'e', partitions: 2)",
        "sink('db', 'e', columns: {a: 'nvarchar(4001)'} )",
        "sink('db', 'e', columns: {a: 'int); --'} )",
    ],
)
def test_bad_options_fail_before_any_connection(project, call):
    sql = f"INSERT INTO {{{{ {call} }}}} select 1" if call.startswith("sink") else f"from {{{{ {call} }}}}"
    project.append("connections.yml", "db: {connector: sqlserver, host: 127.0.0.1, database: d}\n").write(
        {"pipelines/t.sql": sql}
    )
    assert "PZ0301" in project.pz("compile", code=2).stderr


def test_what_change_capture_needs_is_listed_together():
    def unmet(enabled, instance):
        return list(change_tables.unmet(sqlserver.TABLE, "i", enabled, instance, ["id", "late"]))

    ready = change_tables.Instance("0A", "0F", frozenset({"id", "late"}), ("id",))
    assert unmet(True, ready) == [] and len(unmet(False, None)) == 2
    assert len(unmet(True, ready._replace(newest=None, key=(), columns=frozenset({"id"})))) == 3
    assert [change_tables.history_lost(ready, token.zfill(20)) for token in ("08", "09", "0F", "10", "x")] == [
        True,
        False,
        False,
        True,
        True,
    ]
