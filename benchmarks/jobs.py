"""The jobs on whole projects, and the table of orders that most others move."""

import random
import shutil
from collections.abc import Mapping
from pathlib import Path

from benchmarks.environments import CHECKOUT
from benchmarks.measure import Contender, Job
from benchmarks.projects import (
    DBT_LEFTOVERS,
    PZ_LEFTOVERS,
    dbt_command,
    dbt_external,
    dbt_project,
    dbt_sources,
    plain_sql,
    pz_project,
    rows,
    write,
)

_PIPELINES = 1000
ORDERS = {
    "id": ("bigint", "i"),
    "customer_id": ("bigint", "hash(i) % 100000"),
    "status": ("varchar", "['new', 'paid', 'shipped', 'cancelled'][1 + (hash(i + 1) % 4)::int]"),
    "amount": ("double", "(hash(i + 2) % 10000000) / 100"),
    "quantity": ("bigint", "1 + hash(i + 3) % 20"),
    "discount": ("double", "(hash(i + 4) % 1000) / 1000"),
    "created_at": ("timestamp", "timestamp '2026-01-01' + to_seconds((hash(i + 5) % 31000000)::bigint)"),
    "gift": ("boolean", "hash(i + 6) % 2 = 0"),
    "note": ("varchar", "'order note ' || md5(i::varchar)[:30]"),
}
CONTRACT = "{" + ", ".join(f"{name}: '{kind}'" for name, (kind, _) in ORDERS.items()) + "}"


def typed(columns: Mapping[str, tuple[str, str]]) -> str:
    return ", ".join(f"{name}::{kind}" for name, (kind, _) in columns.items())


TYPED = typed(ORDERS)


def orders_query(count: int, first: int = 0, columns: Mapping[str, tuple[str, str]] = ORDERS) -> str:
    values = ", ".join(f"({sql})::{kind} AS {name}" for name, (kind, sql) in columns.items())
    return f"SELECT {values} FROM range({first}, {first + count}) t(i)"


def tiny(job: Path) -> list[Contender]:
    """The sample template: three CSV files, four pipelines, two checks and three outputs."""
    sample = CHECKOUT / "templates/sample"
    shutil.rmtree(job, ignore_errors=True)
    shutil.copytree(sample, job / "pz")
    outputs = {"orders_enriched": "orders_curated.parquet", "order_totals": "order_totals.csv"}
    outputs["product_catalog"] = "product_catalog.csv"
    models = {
        "stg_orders": (sample / "pipelines/stg_orders.sql").read_text().replace("'min_amount'", "'min_amount', 10")
    }
    for name, file in outputs.items():
        query = (sample / f"pipelines/{name}.sql").read_text().partition("}}\n")[2]
        models[name] = dbt_external(file) + query
    models["product_catalog"] = (
        dbt_external("product_catalog.csv") + "select * from {{ source('raw', 'products') }} order by id"
    )
    schema = dbt_sources({name: f"../pz/data/{name}.csv" for name in ("orders", "customers", "products")})
    schema += "models:\n  - name: orders_enriched\n    columns:\n"
    schema += "      - {name: id, data_tests: [not_null, unique]}\n      - {name: email, data_tests: [not_null]}\n"
    dbt = dbt_project(job, {"models/schema.yml": schema, **{f"models/{n}.sql": sql for n, sql in models.items()}})

    def answer(directory: Path) -> object:
        found = (rows(f"FROM '{next(directory.rglob(file))}' ORDER BY 1") for file in outputs.values())
        return [
            [value if isinstance(value, str) else float(str(value)) for row in table for value in row]
            for table in found
        ]

    return [
        Contender("pz", job / "pz", ["pz", "run", "--all"], PZ_LEFTOVERS, answer),
        Contender("dbt", dbt, dbt_command("build"), (*DBT_LEFTOVERS, *outputs.values()), answer),
    ]


def graph(job: Path, size: int) -> dict[str, str]:
    """A seeded random graph of filters, joins and aggregates over one table of 100 rows, as a pz project's files."""
    write(job / "data", {"seed.csv": "id,grp,amount\n" + "".join(f"{n},{n % 7},{n * 3}\n" for n in range(100))})
    choose = random.Random(1)
    contract = "{seed: {read: {columns: {id: bigint, grp: bigint, amount: bigint}}}}"
    files = {"connections.yml": f"raw: {{connector: localfiles, root: ../data, entities: {contract}}}\n"}
    for number in range(size):
        first, second = (f"{{{{ ref('m{choose.randrange(max(1, number))}') }}}}" for _ in range(2))
        forms = (
            f"select id, grp, amount + {number} as amount from {first} where amount >= 0",
            f"select a.id, a.grp, (a.amount + b.amount) % 1000 as amount\n"
            f"from {first} as a join {second} as b on a.id = b.id",
            f"with t as (select grp, max(amount) as top from {first} group by grp)\n"
            f"select a.id, a.grp, t.top - a.amount as amount from {first} as a join t using (grp)",
        )
        root = f"select id, grp, amount from {{{{ source('raw', 'seed') }}}} where id >= {number}"
        files[f"pipelines/m{number}.sql"] = (root if number < 10 else choose.choice(forms)) + "\n"
    return files


def many(job: Path) -> tuple[Path, Path]:
    files = graph(job, _PIPELINES)
    models = {name.replace("pipelines", "models"): sql for name, sql in files.items() if name.endswith(".sql")}
    sources = {"models/sources.yml": dbt_sources({"seed": "../data/seed.csv"})}
    return pz_project(job, files), dbt_project(job, sources | models)


def compile_many(job: Path) -> list[Contender]:
    def answer(directory: Path) -> object:
        return {file.name: plain_sql(file.read_text()) for file in directory.glob("**/compiled/**/m*.sql")}

    pz, dbt = many(job)
    return [
        Contender("pz", pz, ["pz", "compile"], PZ_LEFTOVERS, answer),
        Contender("dbt", dbt, dbt_command("compile", "--no-introspect", "--no-populate-cache"), DBT_LEFTOVERS, answer),
    ]


def run_many(job: Path) -> list[Contender]:
    def answer(directory: Path) -> object:
        database = next(directory.rglob("*.duckdb"))
        return [
            rows(
                " UNION ALL ".join(
                    f"SELECT {n}, count(*), sum(hash(id, grp, amount)) FROM m{n}" for n in range(at, at + 100)
                )
                + " ORDER BY 1",
                database,
            )
            for at in range(0, _PIPELINES, 100)
        ]

    pz, dbt = many(job)
    return [
        Contender("pz", pz, ["pz", "run", "--all"], PZ_LEFTOVERS, answer),
        Contender("dbt", dbt, dbt_command("run"), DBT_LEFTOVERS, answer),
    ]


def orders_csv(job: Path) -> str:
    """Writes the file, and returns its contract."""
    data = job / "data/orders.csv"
    data.parent.mkdir(parents=True, exist_ok=True)
    rows(f"COPY ({orders_query(2_000_000)}) TO '{data}'")
    return CONTRACT


JOBS = {
    "tiny": Job("Tiny project", 5, tiny),
    "compile": Job("Compile 1,000 pipelines", 6, compile_many),
    "run": Job("Run 1,000 small pipelines", 8, run_many),
}
