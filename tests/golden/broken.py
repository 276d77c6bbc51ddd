"""Projects with mistakes. Each is laid over one with the connections `raw` and `lake`."""

PROJECTS = {
    "settings": {
        "project.yml": """\
name: shop
verison: 1
pz: ">=0.17"
connectors:
  - {package: Pz.Connector.LocalFiles, version: 0.17.0}
  - {package: Acme.Connector, version: 1.0.0}
feeds: [x]
outputs: {}
extensions: [excel]
vars:
  region: ${REGION_THAT_IS_UNSET}
engine:
  threads: "4"
  batch_byte: 1
  stage: allways
  duckdb: {memory_limit: lots}
""",
        "project.yaml": "",
        "sources/crm.yml": "",
    },
    "connections": {
        "connections.yml": """\
raw:
  connector: localfiles
  roots: data
  max_concurrency: 0
  entities:
    orders:
      read:
        colums: {id: bigint}
        rate_limit: {}
        table: x
    items:
      read:
        columns: {id: bigin, price: decimal(12,2), ID: int}
        path: ${DIR}/items.csv
    a..b:
      reed: {}
lake:
  connector: localfiles
  root: out
  entities:
    up: {read: {path: ../secrets.csv}}
    sheet: {read: {path: a.csv, sheet: x, delimiter: ";;", encoding: klingon, date_format: "%d"}}
    merged: {write: {strategy: merge}}
    keyed: {write: {keys: id, mode: replace}}
    dated: {write: {path: "{MM}/{yyyy}", partition_by: day}}
    undated: {write: {path: "{yyyy}"}}
    book: {write: {format: xlsx}}
Raw: {connector: localfile}
a__b: {}
"""
    },
    "yaml": {
        "project.yml": "name: a\nversion: 1\nname: b\n",
        "connections.yml": "raw:\n\tconnector: localfiles\n",
        "pipelines/configs/deep.yml": "[" * 100,
        "pipelines/configs/aliases.yml": "a0: &a0 [x]\n"
        + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)),
    },
    "files": {"pipelines/latin.sql": b"select 1,\n'caf\xe9'", "pipelines/huge.sql": " " * 5_000_000},
    "sidecars": {
        "pipelines/p.sql": "select 1",
        "pipelines/more/P.sql": "select 1",
        "pipelines/my-file.sql": "select 1",
        "pipelines/orders.sql": "select 1",
        "pipelines/configs/a.yml": "pipeline: order\n",
        "pipelines/configs/b.yml": """\
pipeline: orders
materialization: veiw
checks:
  - not_nul: [id]
  - unique: []
  - unique: [id]
  - unique: [id]
  - row_count: {min: 5, max: 1}
  - freshness: {column: at, max_age: 1.5h}
  - accepted_values: {column: c, values: []}
  - custom_sql: {name: two, sql: "select 1; select 2"}
  - not_null: {columns: [id], on_fail: ignore}
  - not_null
""",
    },
    "templates": {
        "project.yml": "name: a\nversion: 1\nvars: {min_amount: 1}\n",
        "macros/m.sql": "{% macro half(n) %}\n{{ n / 0 }}\n{% endmacro %}",
        "pipelines/scriban_if.sql": "select 1\n{{ if var('a') && var('b') }} where true {{ end }}",
        "pipelines/scriban_for.sql": "select {{~ for s in var('ok') ~}}'{{ s }}',{{ end }} 1",
        "pipelines/unknown_var.sql": "select\n  {{ var('min_amuont') }}",
        "pipelines/unknown_name.sql": "from {{ sorce('raw', 'a') }}",
        "pipelines/unknown_filter.sql": "select {{ 'a' | litteral }}",
        "pipelines/unquoted.sql": "INSERT INTO {{ sink('lake', 'a', strategy: replace) }} select 1",
        "pipelines/unclosed.sql": "select 1,\n{{ var('a' }}",
        "pipelines/unset.sql": "select {{ env('VARIABLE_THAT_IS_UNSET') }}",
        "pipelines/in_macro.sql": "select {{ half(1) }}",
        "pipelines/twice.sql": "from {{ source('raw', 'a', columns: {id: 'int', id: 'text'} ) }}",
        "pipelines/backslash.sql": "from {{ source('raw', 'b', path: 'C:\\new.csv') }}",
        "pipelines/named_by_env.sql": "from {{ source('raw', 'a_' ~ env('HOME')) }}",
        "pipelines/brace.sql": "select '{#x'",
        "pipelines/escape.sql": "select {{ ''.__class__.__mro__ }}",
    },
    "graph": {
        "connections.yml": "raw:\n  connector: localfiles\n  entities:\n    a:\n      read: {format: csv}\n",
        "pipelines/a.sql": "from {{ ref('b') }}",
        "pipelines/b.sql": "from {{ ref('c') }}",
        "pipelines/c.sql": "select *\nfrom {{ ref('a') }}, {{ ref('typos') }}",
        "pipelines/typo.sql": "INSERT INTO {{ sink('raw', 'o', strategyy: 'replace') }}\nfrom {{ source('rav', 'a') }}",
        "pipelines/both.sql": "INSERT INTO {{ sink('raw', 'o') }}\nfrom {{ source('raw', 'a', path: 'a.csv') }}",
        "pipelines/folded.sql": "from {{ source('raw', 'x.y') }}, {{ source('raw', 'x_y') }}",
        "pipelines/src_raw__a.sql": "select 1",
        "pipelines/late_sink.sql": "with x as (select 1)\nINSERT INTO {{ sink('raw', 'late') }} from x",
        "pipelines/two.sql": "select 1;\nselect 2",
        "pipelines/ddl.sql": "-- not a query\ncreate table t (a int)",
        "pipelines/empty.sql": "-- nothing",
        "pipelines/e1.sql": "INSERT INTO {{ sink('raw', 'e') }} from {{ ref('e2') }}",
        "pipelines/e2.sql": "select 1",
        "pipelines/configs/e1.yml": "pipeline: e1\nmaterialization: ephemeral\n",
        "pipelines/configs/e2.yml": "pipeline: e2\nmaterialization: ephemeral\nchecks: [{row_count: {min: 1}}]\n",
    },
    "sync": {
        "project.yml": "name: a\nversion: 1\nretention: {keep_last: 0}\non_source_drift: worn\nstate: {backend: http}\n"
        "engine: {node_timeout: 5, breaker: {cool_down: 1s}}\n",
        "connections.yml": """\
raw:
  connector: localfiles
  retry: {base_delay: 5s, max_delay: 1s, backof: linear}
  rate_limit: {requests_per_minute: 60}
  entities:
    a: {read: {sync: {cursor: id}}}
    b: {read: {sync: {mode: incremental}}}
    c: {read: {sync: {mode: auto, cursor: id}}}
    d: {read: {columns: {id: int}, sync: {mode: incremental, cursor: idd}}}
    e: {read: {columns: {id: double}, sync: {mode: incremental, cursor: id}}}
    f: {read: {columns: {id: int}, sync: {mode: incremental, cursor: id, initial: 0}}}
    g: {read: {columns: {d: date}, sync: {mode: incremental, cursor: d, initial: 2026-01-01, max_window: 6h}}}
    h: {read: {columns: {id: int}, sync: {mode: incremental, cursor: id, initial: 5, max_window: 1, until: 5}}}
    i: {read: {sync: {mode: cdc}}}
""",
    },
    "watermarks": {
        f"pipelines/{name}.sql": sql.replace("<s>", f"{{{{ source('raw', '{name}') }}}}").replace(
            "<w>", f"{{{{ watermark('raw', '{name}') }}}}"
        )
        for name, sql in {
            "equal": "from <s> where t = <w>",
            "wrapped": "from <s> where date(t) > <w>",
            "volatile": "from <s> where t > greatest(<w>, now())",
            "column": "from <s> where t > <w> + gap",
            "selected": "select <w> from <s>",
            "either": "from <s> where t > <w> or open",
            "negated": "from <s> where not (t > <w>)",
            "optional": "from range(1) r left join <s> s on true where s.t > <w>",
            "other": "from <s> s, range(1) r where r.t > <w>",
            "later": "with c as (from <s>) from c where t > <w>",
            "twice": "from <s> a, <s> b where a.t > <w>",
            "ceiling": "from <s> where t <= <w> + 1",
            "cursors": "from <s> where t > <w> and u <= <w> + 1",
            "shared": "from <s> where t > <w>",
            "whole": "from {{ source('raw', 'shared') }}",
            "both": "from {{ source('raw', 'both', sync: {mode: 'incremental', cursor: 't'} ) }} where t > <w>",
            "untyped": "from {{ source('raw', 'untyped', columns: {t: 'text'} ) }} where t > <w>",
        }.items()
    },
    "delivery": {
        "pipelines/a.sql": "from {{ source('raw', 'a') }} where t > {{ watermark('raw', 'a') }}",
        "pipelines/b.sql": "INSERT INTO [{{ sink('lake', 'x') }},\n{{ sink('lake', 'y', strategy: 'replace') }}] from {{ ref('a') }}",
        "pipelines/c.sql": "INSERT INTO {{ sink('lake', 'c') }} from {{ source('raw', 'c', path: '{yyyy}/*.csv') }}",
        "pipelines/d.sql": "from {{ source('raw', 'd', path: '{yyyy}/*.csv') }} where t > {{ watermark('raw', 'd') }}",
    },
    "quarantine": {
        "connections.yml": """\
raw:
  connector: localfiles
  entities:
    a: {read: {on_error: quarantaine}}
    b: {read: {max_rejects: 5}}
    c: {read: {on_error: quarantine, max_rejects: 1%}}
db:
  connector: sqlite
  path: shop.db
  entities:
    d: {read: {on_error: quarantine}}
""",
        "pipelines/a.sql": "select 1 as id",
        "pipelines/configs/a.yml": """\
pipeline: a
materialization: view
checks:
  - {unique: [id], on_fail: quarantine}
  - {row_count: {min: 1}, on_fail: quarantine}
  - {not_null: [id], max_rejects: 5}
""",
    },
    "rejects": {
        "pipelines/orders.sql": "from {{ source('raw', 'orders') }}",
        "pipelines/a.sql": "from {{ rejects('raw', 'orders') }}",
        "pipelines/b.sql": "from {{ rejects('orders') }}",
        "pipelines/c.sql": "from {{ rejects('ordres') }}",
    },
    "direct": {"pipelines/a.sql": "select 1", "pipelines/b.sql": "select *\nfrom staging.a"},
    "sql": {
        "pipelines/column.sql": "INSERT INTO {{ sink('lake', 'a') }}\nselect\n  amuont\n"
        "from {{ source('raw', 'a',\n  columns: {amount: 'int'} ) }}",
        "pipelines/below.sql": "INSERT INTO {{ sink('lake', 'b') }} select nothing from {{ ref('column') }}",
        "pipelines/syntax.sql": "INSERT INTO {{ sink('lake', 'c') }}\nselect a\nfrom {{ source('raw', 'b') }}\nwhere = 1",
        "pipelines/fine.sql": "INSERT INTO {{ sink('lake', 'd', partition_by: 'dy') }} select 1 as id, '{{ run_id }}' as day",
        "pipelines/inner.sql": "-- a comment\nselect missing",
        "pipelines/outer.sql": "INSERT INTO {{ sink('lake', 'e') }} from {{ ref('inner') }}",
        "pipelines/configs/inner.yml": "pipeline: inner\nmaterialization: ephemeral\n",
        "pipelines/configs/fine.yml": "pipeline: fine\ncolumns: [{name: email, redact: true}]\nchecks:\n  - unique: [ids]\n",
    },
}
