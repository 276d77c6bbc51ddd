"""Each tool gets a virtual environment of its own. pz is installed from a freshly built wheel."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PEERS = {
    "dlt": ["dlt[duckdb,parquet,filesystem]"],
    # Later versions of dbt-core download a binary as they install.
    "dbt": ["dbt-core<1.12", "dbt-duckdb"],
}
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "RUNTIME__DLTHUB_TELEMETRY": "false"}


def install(tool: str, work: Path) -> Path:
    """Returns the environment's bin directory."""
    home = work / "environments" / tool
    pip = [str(home / "bin/python"), "-m", "pip", "install", "--quiet"]
    if not (home / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([*pip, *PEERS.get(tool, [str(CHECKOUT)])], check=True)
        (home / "ready").touch()
    elif tool not in PEERS:
        subprocess.run([*pip, "--force-reinstall", "--no-deps", str(CHECKOUT)], check=True)
    return home / "bin"


def version(bin_directory: Path, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version({package!r}))"
    return subprocess.check_output([bin_directory / "python", "-c", code], text=True).strip()
