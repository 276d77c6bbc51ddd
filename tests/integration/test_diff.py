"""`pz diff` and `changed:REF`, in a repository whose project is in a subfolder."""

import json
import re
import shutil
import subprocess

import pytest

from tests.golden.test_golden import EXPECTED, expect
from tests.support import Project

SHOP = {
    "project.yml": "name: shop\nversion: 1\n",
    "connections.yml": """
db:
  connector: postgres
  host: db.invalid
  database: shop
  password: ${DB_PASSWORD}
  entities:
    orders:
      read:
        columns: {id: bigint, amount: 'decimal(12,2)', status: varchar, at: timestamp, seq: bigint}
        sync: {mode: incremental, cursor: at}
lake: {connector: localfiles, root: out}
""",
    "pipelines/stg.sql": "select id, amount, status, at as moment\nfrom {{ source('db', 'orders') }}\nwhere amount > 0\n".replace(
        "at as", '"at" as'
    ),
    "pipelines/mart.sql": "INSERT INTO {{ sink('db', 'mart.orders', strategy: 'merge', keys: ['id']) }}\nselect * from {{ ref('stg') }}",
    "pipelines/stock.sql": "INSERT INTO {{ sink('lake', 'stock', strategy: 'append') }}\nselect sku, units from {{ source('db', 'stock') }}",
    "pipelines/configs/stg.yml": """
pipeline: stg
checks:
  - not_null: [id, status]
  - unique: [id, status]
  - row_count: {min: 5, max: 90}
  - freshness: {column: moment, max_age: 2h}
  - accepted_values: {column: status, values: [new, paid]}
  - custom_sql: {name: positive, sql: from staging.stg where amount < 0}
""",
}


class Repository(Project):
    def git(self, *arguments):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
        return subprocess.check_output(["git", *who, *arguments], cwd=self.path.parent, text=True)

    def commit(self):
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "x"]):
            self.git(*command)
        return self

    def edit(self, *pairs):
        for old, new in zip(pairs[::2], pairs[1::2], strict=True):
            texts = {
                name: (self / name).read_text()
                for name in self.files(".")
                if name.endswith((".sql", ".yml")) and name[0] != "."
            }
            assert any(old in text for text in texts.values()), old
            self.write({name: text.replace(old, new) for name, text in texts.items()})
        return self

    def diff(self, *arguments, **how):
        return json.loads(self.pz("diff", "--format", "json", *arguments, **how).stdout)

    def hazards(self, *arguments):
        return [(each["code"], each["node"]) for each in self.diff(*arguments)["hazards"]]


@pytest.fixture
def shop(tmp_path):
    return Repository(tmp_path / "o'neil [é]", SHOP).commit()


@pytest.fixture
def demo(tmp_path):
    return Repository.from_template(tmp_path / "demo", "sample").commit()


MART, SOURCE, NOT_NULL = "db.mart.orders", "src_db__orders", "check_stg_not_null_id_status"
SECOND_SINK = (
    "{{ sink('db', 'mart.orders', strategy: 'merge', keys: ['id']) }}",
    "[{{ sink('db', 'mart.orders', strategy: 'merge', keys: ['id']) }}, {{ sink('db', 'copy', strategy: 'merge', keys: ['id']) }}]",
)
EDITS = {
    "strategy": (("'append'", "'replace'"), [("PZ0751", "lake.stock")]),
    "keys": (("keys: ['id']", "keys: ['id', 'status']"), [("PZ0752", MART)]),
    "root": (("root: out", "root: lake"), [("PZ0753", "lake.stock")]),
    "format": (("'append'", "'append', format: 'csv'"), [("PZ0753", "lake.stock")]),
    "sink renamed": (("'lake', 'stock'", "'lake', 'stocks'"), [("PZ0753", "lake.stocks")]),
    "column dropped": (("id, amount, status,", "id, status,"), [("PZ0754", MART), ("PZ0759", MART)]),
    "column dropped, with no contract": (("sku, units", "sku"), [("PZ0754", "lake.stock")]),
    "column added": (("sku, units", "units, SKU, 1 as more"), []),
    "contract retyped": (("(12,2)", "(14,2)"), [("PZ0754", MART), ("PZ0759", MART)]),
    "sql broken below": (("seq: bigint", "seq: int", "status: varchar, ", ""), [("PZ0401", "stg"), ("PZ0759", MART)]),
    "not_null narrowed": (("not_null: [id, status]", "not_null: [id]"), [("PZ0755", NOT_NULL)]),
    "not_null split": (("not_null: [id, status]", "not_null: [id, amount]\n  - not_null: [STATUS]"), []),
    "unique tightened": (("unique: [id, status]", "unique: [id]"), []),
    "unique widened": (
        ("unique: [id, status]", "unique: [id, status, amount]"),
        [("PZ0755", "check_stg_unique_id_status")],
    ),
    "fewer rows": (("min: 5", "min: 4"), [("PZ0755", "check_stg_row_count")]),
    "no most rows": ((", max: 90", ""), [("PZ0755", "check_stg_row_count")]),
    "all tightened": (("min: 5", "min: 6", "2h", "1h", "[new, paid]", "[paid]"), []),
    "staler": (("2h", "1d"), [("PZ0755", "check_stg_freshness_moment")]),
    "more values": (("[new, paid]", "[new, void]"), [("PZ0755", "check_stg_accepted_values_status")]),
    "custom sql": (("amount < 0", "amount < -1"), [("PZ0755", "check_stg_positive")]),
    "only an alarm": (
        ("- not_null: [id, status]", "- {not_null: [id, status], on_fail: alarm}"),
        [("PZ0755", NOT_NULL)],
    ),
    "duplicates": (("'append'", "'append', duplicates: 'accept'"), [("PZ0756", "lake.stock")]),
    "cursor": (("cursor: at", "cursor: seq"), [("PZ0757", SOURCE)]),
    "no cursor": (("sync: {mode: incremental, cursor: at}", ""), [("PZ0757", SOURCE)]),
    "lookback": (("cursor: at", "cursor: at, lookback: 1h"), []),
    "entity renamed": (
        ("    orders:", "    public.orders:", "'db', 'orders'", "'db', 'public.orders'"),
        [
            ("PZ0758", "src_db__public_orders"),
        ],
    ),
    "logic": (("amount > 0", "amount > 1"), [("PZ0759", MART)]),
    "logic of a full load": (("'stock') }}", "'stock') }} where units > 1"), []),
    "materialization": (("pipeline: stg", "pipeline: stg\nmaterialization: view"), []),
    "column added to a table": (("select *", "select *, 1 as more"), [("PZ0331", MART), ("PZ0759", MART)]),
    "column added to a table that grows": (
        ("select *", "select *, 1 as more", "['id']", "['id'], schema_policy: 'additive'"),
        [("PZ0759", MART)],
    ),
    "unread column added to a contract": (("seq: bigint", "seq: bigint, more: int"), []),
    "sink renamed as a column is dropped": (
        ("'lake', 'stock'", "'lake', 'stocks'", "sku, units", "sku"),
        [("PZ0753", "lake.stocks"), ("PZ0754", "lake.stocks")],
    ),
    "server moved": (("db.invalid", "new.invalid"), [("PZ0753", MART), ("PZ0757", SOURCE)]),
    "connection renamed": (("db:", "erp:", "('db'", "('erp'"), [("PZ0758", "src_erp__orders")]),
    "connection renamed, with new logic": (
        ("db:", "erp:", "('db'", "('erp'", "amount > 0", "amount > 1"),
        [("PZ0758", "src_erp__orders"), ("PZ0759", "erp.mart.orders")],
    ),
    "late sink": (SECOND_SINK, [("PZ0760", "db.copy")]),
}


@pytest.mark.parametrize(("edit", "expected"), EDITS.values(), ids=EDITS)
def test_hazards(shop, edit, expected):
    assert shop.edit(*edit).hazards() == expected


def test_a_renamed_pipeline_is_no_new_logic_unless_it_is_also_edited(shop):
    (shop / "pipelines/configs/stg.yml").unlink()
    shop.commit()
    for name in ("stg", "mart"):
        (shop / f"pipelines/{name}.sql").rename(shop / f"pipelines/{name}_2.sql")
    assert shop.edit("ref('stg')", "ref('stg_2')").hazards() == []
    assert shop.edit("amount > 0", "amount > 1").hazards() == [("PZ0759", MART)]


def test_state_that_stays_behind_is_a_hazard(shop):
    assert shop.edit("name: shop", "name: store").hazards() == []
    shop.edit("version: 1", "version: 1\nstate: {backend: postgres, connection: db}")
    assert shop.hazards() == [("PZ0758", SOURCE)]
    assert "changes `name`" in shop.commit().edit("name: store", "name: shop").pz("diff", "--exit-code", code=1).stdout


def test_a_merge_that_stops_refusing_repeated_keys_is_a_hazard(shop):
    strict = ("['id']", "['id'], duplicates: 'fail'")
    assert shop.edit(*strict).hazards() == []
    assert shop.commit().edit(*strict[::-1]).hazards() == [("PZ0755", MART)]


def test_advice_says_what_following_it_would_lose_or_repeat(shop):
    shop.write(
        {"pipelines/log.sql": "INSERT INTO {{ sink('lake', 'log', duplicates: 'accept') }} from {{ ref('stg') }}"}
    )
    shop.commit().edit("amount > 0", "amount > 1", "['id']", "['id', 'status']", "select id, ", "select ")
    said = {(each["code"], each["node"]): each["message"] for each in shop.diff()["hazards"]}
    assert "only if the source still holds every row, empty" in said["PZ0759", "lake.log"]
    assert "repeats" not in said["PZ0759", "lake.log"] and "empty" not in said["PZ0752", MART]
    assert "repeats the rows of lake.log; rows that the pipeline no longer returns will stay" in said["PZ0759", MART]
    assert "the write will fail" in said["PZ0754", MART]


@pytest.mark.parametrize(
    ("edit", "codes", "advice"),
    [
        (("'cdc'", "'cdc', slot: 'other'"), ["PZ0757"], "pz cdc drop db.log"),
        (("'db', 'log'", "'db', 'log2'"), ["PZ0757", "PZ0758"], "pz cdc drop db.log`"),
        (None, ["PZ0757"], "pz cdc drop db.log"),
        (("'ignore'", "'delete'"), ["PZ0752"], "every target row that the pipeline does not return"),
    ],
)
def test_change_capture(shop, edit, codes, advice):
    sink = "sink('db', 'twin', strategy: 'merge', keys: ['id'], on_delete: 'ignore')"
    source = "source('db', 'log', sync: {mode: 'cdc'} )"
    shop.write({"pipelines/twin.sql": f"INSERT INTO {{{{ {sink} }}}} select id from {{{{ {source} }}}}"}).commit()
    shop.edit(*edit) if edit else (shop / "pipelines/twin.sql").unlink()
    found = shop.diff()["hazards"]
    assert [each["code"] for each in found] == codes and advice in found[0]["message"]


def test_a_sink_that_goes_around_its_checks_is_a_hazard_but_a_renamed_pipeline_is_not(demo):
    (demo / "pipelines/orders_enriched.sql").rename(demo / "pipelines/rich.sql")
    assert demo.edit("pipeline: orders_enriched", "pipeline: rich").hazards() == []
    sink, _, query = (demo.commit() / "pipelines/rich.sql").read_text().partition("\n")
    demo.write({"pipelines/rich.sql": query, "pipelines/around.sql": f"{sink}\n{query}"})
    assert [code for code, _ in demo.hazards()] == ["PZ0755"] * 2


def test_a_like_check_of_other_rows_does_not_stand_in_for_a_gate(shop):
    shop.write(
        {
            "pipelines/other.sql": "select id, status from {{ source('db', 'other') }}",
            "pipelines/configs/other.yml": "pipeline: other\nchecks: [not_null: [id, status]]",
        }
    )
    shop.edit("ref('stg') }}", "ref('stg') }} semi join {{ ref('other') }} using (id)").commit()
    assert ("PZ0755", NOT_NULL) in shop.edit("ref('stg')", "source('db', 'orders')").hazards()


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_the_output_byte_for_byte(demo, form):
    demo.edit(
        "customer_id, amount,",
        "customer_id, amount::decimal(8,0) as amount,",
        "where amount >=",
        "where status <> '```<b>' and 5 + amount >",
    )
    demo.edit(
        "  - not_null: [id, email]\n",
        "",
        "'order_totals', format: 'csv', strategy: 'replace'",
        "'order_totals', format: 'csv'",
    )
    (demo / "pipelines/product_catalog.sql").unlink()
    demo.write(
        {
            "pipelines/ids.sql": "INSERT INTO {{ sink('lake', 'ids') }}\nselect id as \"a|`b\" from {{ ref('stg_orders') }}"
        }
    )
    expect(EXPECTED / f"diff/sample.{form}", demo.pz("diff", "--data", "--format", form).stdout)


def test_comments_layout_and_line_ends_are_no_change_and_nothing_is_touched(shop):
    shop.write({"pipelines/stg.sql": "\ufeff-- why\r\n" + SHOP["pipelines/stg.sql"].replace("\n", "\r\n\t")})
    before = shop.git("status", "--porcelain", "--ignored")
    assert (
        shop.diff("--exit-code") == {"nodes": [], "hazards": []}
        and shop.git("status", "--porcelain", "--ignored") == before
    )
    assert shop.commit().edit("amount > 0", "amount > 1").diff("--exit-code", "--base", "HEAD~1", code=1)["nodes"]


def test_a_saved_manifest_gives_the_same_as_its_commit(shop):
    shop.pz("plan")
    shutil.copytree(shop / ".pz/target", shop.path.parent / "saved")
    found = shop.edit("amount > 0", "amount > 1", "(12,2)", "(14,2)").diff("--base", "../saved/manifest.json")
    assert found == shop.diff() and any(node.get("plan") for node in found["nodes"])
    assert "PZ0702" in shop.pz("diff", "--data", "--base", "../saved/manifest.json", code=2).stderr

    manifest = json.loads((shop / "../saved/manifest.json").read_text())
    manifest["nodes"] = [
        {k: v for k, v in node.items() if k not in ("options", "sql", "columns")} for node in manifest["nodes"]
    ]
    bare = shop.write({"ids.json": json.dumps(manifest)}).pz("diff", "--base", "ids.json", "--format", "json")
    assert [(n["name"], n["change"]) for n in json.loads(bare.stdout)["nodes"]] == [
        (n["name"], n["change"]) for n in found["nodes"]
    ]
    assert "only ids" in bare.stderr


def test_an_engine_setting_that_changes_the_plan_is_shown(shop):
    assert shop.engine("pushdown: false").diff("--exit-code", code=1)["engine"] == [
        {"name": "pushdown", "before": True, "after": False}
    ]


def test_secrets_and_environment_values_stay_out(shop):
    shop.edit(
        "${DB_PASSWORD}",
        "hunter2",
        "amount > 0",
        "status = '{{ env('HUSH') }}'",
        "'append'",
        "'append', path: env('HUSH')",
    )
    shown = shop.pz("diff", env={"HUSH": "hunter3"}).stdout
    shop.pz("plan", env={"HUSH": "hunter3"})
    assert "${HUSH}" in shown and "hunter" not in shown + "".join(
        (shop / ".pz/target" / f).read_text() for f in shop.files(".pz/target")
    )


def test_a_value_from_the_environment_neither_breaks_the_binding_nor_hides_a_column_change(shop):
    def codes():
        return [each["code"] for each in shop.diff(env={"N": "5", "C": "seq"})["hazards"]]

    shop.edit("amount > 0", "amount > {{ env('N') }}")
    assert codes() == ["PZ0759"]
    shop.commit().edit("id, amount,", "id, amount::int as amount,")
    assert codes() == ["PZ0754", "PZ0759"]
    shop.commit().edit("{{ env('N') }}", "\"{{ env('C') }}\"")
    assert codes() == ["PZ0759"]


def test_a_base_without_the_project_or_with_links(tmp_path):
    shop = Repository(tmp_path / "etl", {"../README": ""} | {"x": ""}).commit().write(SHOP)
    assert {node["change"] for node in shop.diff()["nodes"]} == {"added"}
    for name in ("pipelines", "connections.yml"):
        (shop / name).symlink_to(f"../{(shop / name).rename(tmp_path / name).name}")
    (shop / "pipelines/loop").symlink_to(".")
    assert shop.commit().diff()["nodes"] == []


def test_a_hook_finds_the_project_and_a_moved_one_gets_a_note(shop):
    done = shop.pz("diff", env={"GIT_DIR": str(shop.path.parent / ".git")})
    assert (done.stdout, done.stderr) == ("no changes\n", "")
    shutil.copytree(shop.path, shop.path.parent / "moved")
    assert "no project in this folder" in shop.pz("diff", "--project", "../moved").stderr


def test_a_base_that_cannot_be_had_is_named(shop):
    for base in ("nowhere", "--output=x", "missing.json", "", "HEAD:project.yml"):
        assert "PZ0750" in shop.pz("diff", f"--base={base}", code=2).stderr
    assert "not a pz manifest" in shop.write({"a.json": '{"nodes": [1]}'}).pz("diff", "--base", "a.json", code=2).stderr
    shop.edit("ref('stg')", "ref('stag')").commit().edit("ref('stag')", "ref('stg')")
    assert "(HEAD:pipelines/mart.sql:2)" in shop.pz("diff", code=2).stderr
    shutil.rmtree(shop / "../.git")
    assert (
        "not a git repository"
        in shop.pz("diff", code=2, env={"GIT_CEILING_DIRECTORIES": str(shop.path.parents[1])}).stderr
    )


def test_changed_selects_what_a_change_affects_even_in_a_later_retry(demo):
    assert "0 succeeded" in demo.pz("test", "--select", "changed:HEAD").stdout
    demo.edit("c.email", "nullif(c.email, c.email) as email")
    assert demo.pz("ls", "--select", "changed:HEAD,tag:daily").stdout.split()[3:] == [
        "pipeline",
        "orders_enriched",
        "daily",
    ]
    assert "product" not in demo.pz("run", "--select", "changed:HEAD", code=1).stdout
    demo.edit("nullif(c.email, c.email)", "upper(c.email)").commit().pz("retry")
    assert demo.files() == ["orders_curated/orders_curated.parquet"]


class TestData:
    @pytest.fixture
    def events(self, tmp_path):
        sink = "sink('db', 't', strategy: 'merge', keys: ['id'], order_by: ['n'])"
        files = {
            "project.yml": "name: t\nversion: 1",
            "connections.yml": "raw: {connector: localfiles}\ndb: {connector: sqlite, path: t.db}",
            "e.csv": "id,n,v\n1,1,9\n1,2,8\n2,1,7\n",
            "pipelines/t.sql": f"INSERT INTO {{{{ {sink} }}}} select * from {{{{ source('raw', 'e') }}}} where true",
        }
        return Repository(tmp_path / "etl", files).commit()

    @pytest.mark.parametrize(
        ("edit", "expected"),
        [
            (("true", "v < 9"), [2, 2, 0, 0, 0]),
            (("true", "n = 1"), [2, 2, 0, 0, 1]),
            (("['n']", "['v']"), [2, 2, 0, 0, 1]),
            (("['id']", "['id', 'n']"), [2, 3, 1, 0, 0]),
        ],
    )
    def test_a_merge_counts_only_the_winner_of_each_key(self, events, edit, expected):
        (rows,) = events.edit(*edit).diff("--data")["data"]
        assert [rows[key] for key in ("before", "after", "added", "removed", "changed")] == expected

    def test_run_started_at_is_the_same_real_time_in_both_versions(self, events):
        now = "'{{ run_started_at }}'::timestamptz"
        events.edit("select *", f"select *, {now} as loaded").commit().pz("run")
        events.edit("true", f"{now} > '2020-01-01'")
        (rows,) = events.diff("--data")["data"]
        assert (rows["after"], rows["changed"]) == (2, 0)
        run = events.results()["runId"]
        (rows,) = events.edit(f"{now} as", f"epoch_ms({now}) as").diff("--data", "--run", run)["data"]
        assert re.sub(r"\D", "", rows["samples"][0]["before"][0]).startswith(run[:8] + run[9:15])

    def test_no_sink_or_state_is_written_and_an_incremental_source_is_read_whole(self, tmp_path):
        project = Repository.from_template(tmp_path / "demo", "incremental").commit()
        project.pz("run")
        sql = (project / "pipelines/order_changes.sql").read_text()
        project.write({"pipelines/order_changes.sql": f"{sql}\nlimit 1"})
        before = {name: (project / name).read_bytes() for name in project.files(".")}
        (rows,) = project.diff("--data")["data"]
        assert (rows["before"], rows["after"], rows["removed"]) == (3, 1, 2)
        assert before == {name: (project / name).read_bytes() for name in project.files(".")}

    def test_both_versions_get_the_same_rows_from_one_read(self, project, postgres):
        postgres("CREATE SEQUENCE s")
        source = "{{ source('db', 'q', query: \"select n, nextval('s') as v from generate_series(1, 9) n\") }}"
        files = {"project.yml": "name: t\nversion: 1", "connections.yml": postgres.yaml()}
        files["pipelines/t.sql"] = (
            f"INSERT INTO {{{{ sink('db', 't', strategy: 'merge', keys: ['n']) }}}} select n, v from {source} where n < 5"
        )
        (rows,) = (
            Repository(project.path, files)
            .commit()
            .edit("n < 5", "n > 1", "n, v from", "n, if(n = 2, 0, v) as v from")
            .diff("--data")["data"]
        )
        assert [rows[fate] for fate in ("added", "removed", "changed")] == [5, 1, 1]
        assert rows["samples"][-1] == {"fate": "changed", "key": ["n=2"], "before": ["v=2"], "after": ["v=0"]}
        assert postgres("SELECT last_value, to_regclass('t') FROM s") == [(9, None)]

    def test_a_run_supplies_the_rows_if_it_has_them_all(self, demo):
        demo.pz("run", "--all")
        run = demo.results()["runId"]
        shutil.rmtree(demo / "data")
        assert demo.edit("sum(amount)", "max(amount)").diff("--data", "--run", run)["data"][0]["added"] == 1
        assert (
            "other rows are needed"
            in demo.edit("amount >=", "amount <").pz("diff", "--data", "--run", run, code=2).stderr
        )
        assert "PZ0502" in demo.pz("diff", "--data", "--run", "never", code=2).stderr
        assert "in the base, src_raw__" in demo.pz("diff", "--data", code=2).stderr

    @pytest.mark.parametrize(
        "mark",
        [
            ("tags: [daily]", "columns: [{name: EMAIL, redact: true}]"),
            ("name: demo", "engine: {check_samples: false}\nname: demo"),
        ],
    )
    def test_a_column_that_either_version_hides_stays_hidden(self, demo, mark):
        demo.edit(*mark).commit().edit(*mark[::-1], "c.email", "c.email || '!' as email")
        shown = demo.pz("diff", "--data").stdout
        assert "3 changed" in shown and "@" not in shown

    @pytest.mark.parametrize("kept", [True, False])
    @pytest.mark.parametrize("item", ["email as contact", "upper(email)", "to_json(t) as whole", "*, email"])
    @pytest.mark.parametrize("contract", [True, False])
    def test_a_hidden_column_stays_hidden_under_another_name(self, tmp_path, item, kept, contract):
        mark = ", redact: true"
        columns = f", columns: {{id: 'int', email: {{type: 'varchar'{mark}}}}}" * contract
        sql = "INSERT INTO {{ sink('lake', 'p', strategy: 'replace') }} select id as n, " + item
        files = {
            "data/people.csv": "id,email\n1,a@example.org\n2,b@example.org\n",
            "pipelines/stg.sql": "from {{ source('raw', 'people', format: 'csv'" + columns + " ) }}",
            "pipelines/out.sql": sql + " from {{ ref('stg') }} t where id = 1",
            "pipelines/configs/stg.yml": f"pipeline: stg\ncolumns: [{{name: email{mark * (not contract)}}}]",
        }
        people = Repository(tmp_path / "people").write(files).commit().edit("id = 1", "id = 2")
        shown = (people if kept else people.edit(mark, "")).pz("diff", "--data").stdout
        assert "+ n=2" in shown and "•••" in shown and "example.org" not in shown.lower()
