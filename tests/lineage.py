"""Small projects to trace. In their SQL, `@a` is a source, `@@p` a pipeline, and `>>merge` or `>>append` a sink."""

import re

from pz_connectors.duckdb_file import PLUGIN
from pz_pure.compile.calls import RunConstants
from pz_pure.compile.project import compile_project
from pz_pure.project.load import load

CONNECTIONS = """
db:
  connector: duckdb
  path: shop.duckdb
  entities:
    a: {read: {columns: {id: int, x: int, y: int}}}
    b: {read: {columns: {id: int, x: int, z: int}}}
    nested: {read: {columns: {s: 'struct(f int)', l: 'int[]', j: json, k: text, day: date}}}
    orders:
      read:
        columns: {id: int, customer: int, amount: int, at_: timestamp}
        sync: {mode: incremental, cursor: at_}
    payments:
      read:
        columns: {id: int, paid: int, at_: timestamp}
        sync: {mode: incremental, cursor: at_}
    daily: {read: {columns: {day: date, n: int}, sync: {mode: incremental, cursor: day}}}
    loose: {read: {sync: {mode: incremental, cursor: day}}}
"""
_WRITES = {"merge": "strategy: 'merge', keys: ['id']", "append": "strategy: 'append', duplicates: 'accept'"}


def files(ephemeral=(), **pipelines):
    found = {"project.yml": "name: test\nversion: 1\n", "connections.yml": CONNECTIONS}
    for name, sql in pipelines.items():
        for strategy, options in _WRITES.items():
            sql = sql.replace(f">>{strategy}", f"INSERT INTO {{{{ sink('db', '{name}_out', {options}) }}}}")
        sql = re.sub(r"@@(\w+)", r"{{ ref('\1') }}", sql)
        found[f"pipelines/{name}.sql"] = re.sub(r"@(\w+)", r"{{ source('db', '\1') }}", sql)
    return found | {f"pipelines/configs/{n}.yml": f"pipeline: {n}\nmaterialization: ephemeral\n" for n in ephemeral}


def manifest(texts, environ=None):
    loaded = load(texts, {"duckdb": PLUGIN.spec}, {}, environ or {})
    result = loaded.bind(lambda project: compile_project(project, environ or {}, RunConstants()))
    assert result.value_or(None), "\n".join(map(str, result.failure()))
    return result.unwrap()


def brief(table):
    """As `x=a.x+b.x? | a.id`: each column with its inputs, then those of the rows. `?` marks a doubt."""

    def inputs(every):
        words = (
            f"{i.node.removeprefix('src_db__')}.{'' if i.column is None else i.column or '*'}{'?' * bool(i.doubt)}"
            for i in every
        )
        return "+".join(dict.fromkeys(words))

    columns = " ".join(f"{column.name or '*'}={inputs(column.inputs)}" for column in table.columns.values())
    return f"{columns} | {inputs(table.rows)}".removesuffix(" | ")
