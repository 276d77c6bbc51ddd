"""The `duckdb` connector's spec."""

from pz_connectors.abi import Plugin
from pz_connectors.databases import options as shared
from pz_pure.options import Option
from pz_pure.spec import ConnectorSpec

PLUGIN = Plugin(
    ConnectorSpec(
        name="duckdb",
        capabilities=shared.CAPABILITIES,
        connection=(
            shared.PATH,
            Option("storage_version", "text", "of a new file, the oldest DuckDB that can read it, such as v1.5.0"),
            Option("memory_mib", "integer", "the memory for work inside the file, in MiB", 512, minimum=64),
            shared.COMMAND_TIMEOUT,
        ),
        read=(shared.QUERY,),
        review=shared.review,
        locate=shared.in_file,
        memory=lambda options: (options.integer("memory_mib") or 0) * 2**20,
    ),
    shared.opener("pz_connectors.duckdb_file.link"),
)
