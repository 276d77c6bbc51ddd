"""examples/bakery through eventful nights, against a calculation in plain Python."""

import shutil
import subprocess
from datetime import date, timedelta

import pytest

from tests import databases, objects
from tests.bakery import TOKEN, Bakery
from tests.support import CHECKOUT, Project


@pytest.fixture
def warehouse(postgres_server):
    yield from databases.on_server(databases.Postgres, postgres_server)


@pytest.fixture
def job(tmp_path):
    ignored = shutil.ignore_patterns(".env", ".pz")
    return Project(shutil.copytree(CHECKOUT / "examples/bakery", tmp_path / "bakery", ignore=ignored), {})


@pytest.fixture
def bakery(job, postgres, warehouse, s3):
    with postgres.connect() as tills:
        tills.execute((job / "tills.sql").read_text())
        bakery = Bakery(tills, job / "crm/customers.csv", date(2025, 3, 1))
        with objects.serving(bakery.answer) as port:
            values = {f"DB_{key.upper()}": postgres.options[key] for key in ("host", "port", "user", "password")}
            values |= {
                "TILLS_DATABASE": postgres.options["database"],
                "WAREHOUSE_DATABASE": warehouse.options["database"],
                "COURIER_URL": f"http://127.0.0.1:{port}",
                "COURIER_TOKEN": TOKEN,
                "S3_BUCKET": s3.name,
                "S3_ENDPOINT": f"http://{s3.options['endpoint']}",
                **{f"S3_{key.upper()}": s3.options[key] for key in ("region", "access_key", "secret_key")},
            }
            assert values.keys() == {line.split("=")[0] for line in (job / ".env.example").read_text().split()}
            job.write({".env": "".join(f'{name}="{value}"\n' for name, value in values.items())})
            yield bakery


def test_the_totals_are_right_after_each_night(job, bakery, warehouse, s3):
    def totals():
        rows = sorted(warehouse("SELECT * FROM mart.daily_sales"))
        assert rows == sorted(tuple(row.values()) for row in s3.table("marts/daily_sales.parquet").to_pylist())
        return rows

    assert "warning" not in job.pz("validate", "--connect").stderr
    bakery.trade()
    assert job.pz("run", "--all", "--quiet").stdout == ""
    assert totals() == (first_night := bakery.daily_sales())

    # A late order, a new column, an export that repeats a customer, and an API that is down.
    bakery.tills.execute("ALTER TABLE orders ADD channel text")
    bakery.trade(channel="app")
    bakery.sell(bakery.at(9) - timedelta(days=1))
    bakery.export_customers("00001;Household;01.03.2025;5,00")
    bakery.courier_is_down = True
    shown = job.pz("run", "--all", code=1).stdout
    assert "id=00001, occurrences=2" in shown and "503" in shown and totals() == first_night
    bakery.export_customers()
    bakery.courier_is_down = False
    job.pz("retry")
    assert totals() == bakery.daily_sales()
    assert warehouse("SELECT count(channel) FROM core.orders") == [(15,)]

    # A kill as the API's second page is asked for.
    bakery.trade()
    pages = iter([False, True])
    bakery.on_request = lambda: next(pages, False) and killed.kill()
    killed = job.start("run", "--all")
    killed.communicate(timeout=120)
    assert killed.returncode == -9
    job.pz("retry")
    assert totals() == bakery.daily_sales()

    # An order from before the lookback takes a backfill.
    bakery.trade()
    before = bakery.daily_sales()
    bakery.sell(bakery.at(9) - timedelta(days=3))
    job.pz("run", "--all")
    assert totals() == before != bakery.daily_sales()
    job.pz("run", "--all", "--from", "2025-03-01", "--to", "2025-03-01")
    assert totals() == bakery.daily_sales()


def test_with_no_credentials_a_change_is_reviewed_and_the_export_is_read(job):
    for command in ("init -q", "add -A", "-c user.name=t -c user.email=t@example.invalid commit -qm base"):
        subprocess.run(["git", *command.split()], cwd=job.path, check=True)
    name = "pipelines/staging/stg_deliveries.sql"
    job.write({name: (job / name).read_text().replace("*", "* replace (fee * 1.19 as fee)")})
    shown = job.pz("diff").stdout
    assert "hazard PZ0754 warehouse.core.deliveries" in shown and "hazard PZ0759 warehouse.core.deliveries" in shown
    job.pz("test", "--select", "stg_customers")
