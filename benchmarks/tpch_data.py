"""TPC-H's tables and queries."""

import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")


def tables(folder: Path, scale: float) -> Path:
    """One Parquet file each. Those that are there already are kept."""
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, "parquet", "-s", str(scale), "--output-dir", folder], check=True, capture_output=True)
    return folder


def queries(table: Callable[[str], str]) -> dict[str, str]:
    """As q01 to q22, with each table spelled by the function."""
    _, *texts = Path(__file__).with_name("tpch.sql").read_text().split("\n\n")
    spelled = (re.sub(r"@(\w+)", lambda found: table(found[1]), text).strip().rstrip(";") for text in texts)
    return {f"q{number:02}": sql for number, sql in enumerate(spelled, 1)}
