"""The workbench on Spark. Only `link.py` imports pyspark."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from returns.result import Failure

from pz_connectors.abi import ConnectorError
from pz_pure.codes import Code
from pz_pure.plan.plan import Plan
from pz_pure.problems import Problem, Problems
from pz_pure.project.model import Spark
from pz_pure.spark.address import address_of
from pz_shell.store.runs import SHARED, shared_name
from pz_shell.workbench.duck import DuckWorkbench
from pz_shell.workbench.protocol import Workbench
from pz_shell.workbench.spark.link import Link
from pz_shell.workbench.spark.session import SparkWorkbench


def obstacles(spark: Spark, environ: Mapping[str, str]) -> Problems:
    """What keeps a run from starting."""
    address = address_of(spark, environ)
    found = address.failure() if isinstance(address, Failure) else ()
    if not all(map(find_spec, ("pyspark", *(("grpc", "pandas") if spark.remote else ())))):
        found += (Problem(Code.BAD_SPARK, "the backend spark needs pyspark", None, "pip install 'pz[spark]'"),)
    return found


def on_spark(plan: Plan, project: Path, environ: Mapping[str, str], local: DuckWorkbench, run: Path) -> Workbench:
    """The link comes first, so that a sweep finds the folder after any crash."""
    address = address_of(plan.manifest.engine.spark, environ).unwrap()
    folder = Path(os.path.abspath(project / os.path.expanduser(address.staging))) / shared_name(run.name)
    (run / SHARED).symlink_to(folder)
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        (run / SHARED).unlink()
        local.close()
        message = address.mask(f"no folder can be made in {folder.parent}: {error.strerror}")
        raise ConnectorError(Code.STAGING_NOT_SHARED, message, "correct `engine.spark.staging`") from None
    return SparkWorkbench(plan, local, Link(address, folder), folder)
