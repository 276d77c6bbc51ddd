"""The registry of error codes. docs/errors.md is generated from it. A code never changes its meaning."""

from enum import StrEnum
from typing import Self


class Code(StrEnum):
    meaning: str
    is_warning: bool

    def __new__(cls, code: str, meaning: str, is_warning: bool = False) -> Self:
        member = str.__new__(cls, code)
        member._value_ = code
        member.meaning = meaning
        member.is_warning = is_warning
        return member

    BAD_YAML = "PZ0101", "A project file is unreadable or has the wrong shape, or a key is missing or unknown."
    BAD_VARS = "PZ0102", "`vars:` or `--vars` is not a map."
    UNSET_VARIABLE = "PZ0103", "`${NAME}` or `env()` names an environment variable that is not set."
    BAD_TEMPLATE = "PZ0104", "A template cannot be parsed or rendered, or `var()` names no variable."
    DUPLICATE_NAME = "PZ0110", "Two pipelines, sidecars, macros, connections or entities share a name."
    SIDECAR_WITHOUT_PIPELINE = "PZ0111", "A sidecar names a pipeline that does not exist."
    RETIRED_INPUT = "PZ0112", "A write has the retired `input` key."
    BAD_CHECK = "PZ0113", "A check is invalid or repeated."
    BAD_ENGINE = "PZ0120", "An `engine:` setting is invalid."
    BAD_CONCURRENCY = "PZ0122", "`max_concurrency` is not a whole number of at least 1."
    INIT_NOT_EMPTY = "PZ0130", "The directory given to `pz init` is not empty."
    UNKNOWN_TEMPLATE = "PZ0131", "`pz init` has no template of that name."
    INIT_ARGUMENTS = "PZ0132", "`pz init` needs either a name or `--list-templates`."
    LITERAL_VARIABLE = "PZ0133", "`${NAME}` under `entities:` is not expanded.", True
    BAD_MATERIALIZATION = "PZ0134", "`materialization` is not `table`, `view` or `ephemeral`."
    IGNORED_YAML = "PZ0135", "A `.yaml` file is ignored; pz reads `.yml`.", True
    BAD_NAME = "PZ0136", "A pipeline or connection name is not allowed."
    UNHASHABLE_OPTION = "PZ0137", "An option's value is not text, a number, a boolean, a list or a map."
    BAD_REFERENCE = "PZ0201", "`source()` or `ref()` is malformed, or a pipeline or connection is unknown."
    CYCLE = "PZ0202", "Pipelines depend on each other in a circle."
    EPHEMERAL_CHAIN = "PZ0204", "An ephemeral pipeline refers to another ephemeral one."
    EPHEMERAL_CHECKS = "PZ0205", "An ephemeral pipeline has checks."
    TWO_WRITERS = "PZ0206", "An output has two writers."
    BAD_SINK = "PZ0208", "`sink()` is malformed or misplaced."
    MERGE_WITHOUT_KEYS = "PZ0209", "A merge has no `keys`."
    NO_MATCH = "PZ0210", "A selector or node name is malformed or matches nothing."
    KEYS_WITHOUT_MERGE = "PZ0211", "`keys` is set on a write that is not a merge."
    SEVERAL_FLOWS = "PZ0215", "The project has several flows and none was chosen."
    SEVERAL_SELECTIONS = "PZ0216", "More than one of names, `--select` and `--all` was given."
    BAD_DATE_TOKENS = "PZ0218", "Date tokens in a path are unknown, out of order or have a gap."
    BAD_PARTITION_BY = "PZ0219", "`partition_by` is invalid or does not fit the path or the data."
    UNUSED_PIPELINE = "PZ0223", "A pipeline has no sink and no consumer.", True
    STAGING_NAME_TAKEN = "PZ0230", "A pipeline has the name of a source's staging table."
    RUN_CONSTANT = "PZ0232", "A pipeline uses `run_id` or `run_started_at`, so each run's SQL differs.", True
    BAD_OPTION = "PZ0301", "The connector does not accept an option or its value."
    PACKAGE_UNAVAILABLE = "PZ0304", "A package under `connectors:` is not available."
    CONNECTOR_MISSING = "PZ0305", "The connector is not installed or cannot be loaded."
    NATIVE_ONLY = "PZ0312", "`engine.force_universal` is set but the connector cannot stream Arrow batches."
    CANNOT_PARTITION = "PZ0314", "The connector cannot write with `partition_by`."
    MISPLACED_LIMIT = "PZ0318", "`rate_limit` or `max_concurrency` is set on a read or write, not a connection."
    NO_SUCH_STRATEGY = "PZ0324", "The connector cannot write with that strategy."
    PROBE_FAILED = "PZ0330", "`pz validate --connect` could not reach a connection or entity."
    SCHEMA_MISMATCH = "PZ0331", "The data's columns differ from the contract."
    RETIRED_INCREMENTAL = "PZ0332", "A read has the retired `incremental` key."
    RETIRED_WRITE_KEY = "PZ0333", "A write has a retired key."
    BAD_WRITE_OPTION = "PZ0334", "A write option has an invalid value."
    TWO_SURFACES = "PZ0341", "A read or write has options in more than one place."
    BAD_ENTITY_NAME = "PZ0344", "An entity name is not allowed."
    RESERVED_KEY = "PZ0345", "A connector's schema claims a key that belongs to pz."
    RETIRED_DIRECTORY = "PZ0346", "The project has a `sources/` or `sinks/` directory."
    RETIRED_OUTPUTS = "PZ0347", "A file has the retired top-level `outputs:` key."
    RETIRED_TABLE = "PZ0348", "`schema` or `table` is used as an option."
    RETIRED_FEEDS = "PZ0352", "project.yml has the retired `feeds:` key."
    BAD_FORMAT = "PZ0361", "A file format is unknown or cannot be used in that direction."
    BAD_FORMAT_OPTION = "PZ0362", "A format option is invalid or belongs to another format."
    LEAVES_ROOT = "PZ0365", "A relative path leaves its connection's `root`."
    BAD_TYPE = "PZ0368", "A contract names a type that DuckDB does not have."
    BAD_SQL = "PZ0401", "SQL is not one query, or fails the dry compile."
    UNKNOWN_REDACTION = "PZ0403", "A sidecar marks a column that the pipeline does not return.", True
    INTERNAL = "PZ0500", "A bug in pz. `PZ_DEBUG=1` shows the traceback."
    NODE_FAILED = "PZ0501", "A node failed, and no other code applies."
    CHECK_FAILED = "PZ0510", "A check failed."
    AMBIGUOUS_DATES = "PZ0524", "A column stays text because its day and month order is unknown.", True
    PERMISSION_DENIED = "PZ0531", "Permission was denied."
    DISK_FULL = "PZ0532", "The disk is full."
    UNSUPPORTED = "PZ0700", "A key, flag or function of PipelineZ that pz does not support."
    PAST_LIMIT = "PZ0701", "Input is past a documented limit."
    USAGE = "PZ0702", "The command line is not valid."
    FILE_MISSING = "PZ0703", "A file does not exist, or a glob matches nothing."
    MALFORMED_FILE = "PZ0704", "A data file is damaged or is not in the declared format."
    AMBIGUOUS_FILE = "PZ0705", "A data file can be read in more than one way; an option settles it."
    INEXACT_VALUE = "PZ0706", "A value does not fit its column's type or the output format exactly."
    FILE_CHANGED = "PZ0707", "A file that was read in place changed during the run."
    HIDDEN_DEPENDENCY = "PZ0708", "SQL names a staging table without `ref()` or `source()`."
