"""Each tool gets a virtual environment of its own. pz is installed from a freshly built wheel."""

import platform
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
_DLT_DRIVERS = ("connectorx", "adbc-driver-postgresql", "psycopg[binary]", "pymysql")
_PROCESSOR = "arm64" if platform.machine() in ("aarch64", "arm64") else "amd64"
SLING = f"sling-linux-{_PROCESSOR}"
PEERS = {
    "dlt": ["dlt[duckdb,parquet,filesystem,s3,postgres,sql_database,sqlalchemy]", *_DLT_DRIVERS],
    # Later versions of dbt-core download a binary as they install.
    "dbt": ["dbt-core<1.12", "dbt-duckdb"],
    "sling": [SLING],
    "sqlmesh": ["sqlmesh"],
}
_EXTRAS = {"pz": "postgres,mysql,http,s3,mcp", "spark": "spark"}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "RUNTIME__DLTHUB_TELEMETRY": "false"}
NO_TELEMETRY |= {"SLING_DISABLE_TELEMETRY": "true", "AWS_EC2_METADATA_DISABLED": "true"}
NO_TELEMETRY |= {"SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true"}


def install(tool: str, work: Path) -> Path:
    """Returns the environment's bin directory."""
    home = work / "environments" / tool
    pip = [str(home / "bin/python"), "-m", "pip", "install", "--quiet"]
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([*pip, *PEERS.get(tool, [f"{CHECKOUT}[{_EXTRAS.get(tool)}]"])], check=True)
        for binary in home.glob(f"lib/*/site-packages/*/bin/{SLING}"):
            binary.chmod(0o755)
            (home / "bin/sling").symlink_to(binary)
        (home / "ready").touch()
    elif tool not in PEERS:
        subprocess.run([*pip, "--force-reinstall", "--no-deps", str(CHECKOUT)], check=True)
    return home / "bin"


def version(bin_directory: Path, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version({package!r}))"
    return subprocess.check_output([bin_directory / "python", "-c", code], text=True).strip()
