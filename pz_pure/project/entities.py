"""The options of one entity's read or write. They look the same in YAML and at a call."""

import re
from collections.abc import Iterator

from pz_pure.codes import Code
from pz_pure.columns.types import Column, header_key, parse_type
from pz_pure.document import Entries, Entry, Scalar, Value, is_null
from pz_pure.hidden import Hidden
from pz_pure.options import Option, Options, Refused, Schema, read_options
from pz_pure.problems import Place, Problem, Refusal
from pz_pure.project.model import Connection, Feed, Read, Write
from pz_pure.project.quarantine import ON_READ, most_rejects
from pz_pure.project.resilience import RETRY_BLOCK, read_retry
from pz_pure.project.sync import read_sync
from pz_pure.spec import POINTERS, Capability, ConnectorSpec, Side

_VALUE = Code.BAD_WRITE_OPTION
READ = (
    Option("columns", "map", "the contract: each column's name and DuckDB type", code=Code.BAD_YAML),
    Option("sync", "map", "makes the read incremental", code=_VALUE),
    RETRY_BLOCK,
    *ON_READ,
)
WRITE = (
    Option(
        "strategy", "text", "how rows reach the target", "append", choices=("append", "replace", "merge"), code=_VALUE
    ),
    Option("keys", "names", "the columns that identify a row in a merge", code=Code.BAD_YAML),
    Option("order_by", "names", "in a merge, the columns whose highest value wins", minimum=1, code=_VALUE),
    Option(
        "on_delete",
        "text",
        "below a cdc read, what a deleted row does to the target's",
        choices=("delete", "soft", "ignore"),
        code=_VALUE,
    ),
    Option("partition_by", "names", "the columns that choose a row's folder", minimum=1, code=Code.BAD_PARTITION_BY),
    Option(
        "schema_policy",
        "text",
        "where a table cannot hold the data: refuse, add columns, or also widen types",
        "fail_on_change",
        choices=("fail_on_change", "additive", "evolve"),
        code=_VALUE,
    ),
    Option(
        "duplicates",
        "text",
        "accept: consent to repeated rows in an append; in a merge, fail on any repeated key, or keep the latest",
        choices=("accept", "fail", "latest"),
        code=_VALUE,
    ),
    RETRY_BLOCK,
)
COLUMN = (
    Option("type", "text", "the column's DuckDB type", required=True),
    Option("redact", "boolean", "marks the column as sensitive"),
    Option("pointer", "text", "where the value is in a record"),
)
_ON_CONNECTION = Code.MISPLACED_LIMIT, "move it to the connection"
_IN_NAME = Code.RETIRED_TABLE, "put it in the entity's name, as in sales.invoice"
_REFUSED: Refused = {
    "schema": _IN_NAME,
    "table": _IN_NAME,
    "rate_limit": _ON_CONNECTION,
    "max_concurrency": _ON_CONNECTION,
}
_REFUSED_IN_READ: Refused = {
    **_REFUSED,
    "incremental": (Code.RETIRED_INCREMENTAL, "write `sync: {mode: incremental, cursor: ...}`"),
    "variant": (Code.UNSUPPORTED, "declare the column as `json` in `columns`"),
}
_REFUSED_IN_WRITE: Refused = {
    **_REFUSED,
    "input": (Code.RETIRED_INPUT, "start the pipeline with INSERT INTO {{ sink(...) }}"),
    "mode": (Code.RETIRED_WRITE_KEY, "rename it to `strategy`"),
    "accept_duplicates": (Code.RETIRED_WRITE_KEY, "write `duplicates: accept`"),
    "write": (Code.RETIRED_WRITE_KEY, "move its keys up one level"),
}
_ENTITY_PART = re.compile(r"[^\s\x00-\x1f](?:[^\x00-\x1f]*[^\s\x00-\x1f])?")


def check_entity_name(entity: str, at: Place, found: list[Problem]) -> None:
    if not all(_ENTITY_PART.fullmatch(part) for part in entity.split(".")):
        hint = "remove empty parts between dots, blanks around them, and control characters"
        found.append(Problem(Code.BAD_ENTITY_NAME, f"{entity!r} is not a valid entity name", at, hint))


def read_by_engine(spec: ConnectorSpec) -> Schema:
    """Those of a read's options that are not the connector's own."""
    return READ if spec.can(Capability.QUARANTINE) else tuple(option for option in READ if option not in ON_READ)


def read_side(doc: Entries, what: str, entity: str, connection: Connection, found: list[Problem]) -> Read:
    spec, config, before = connection.spec, connection.options, len(found)
    refused = {**_REFUSED_IN_READ, **spec.refused}
    if not spec.can(Capability.QUARANTINE):
        theirs = {each.name for each in spec.read}
        cannot = Code.BAD_QUARANTINE, f"connector {spec.name} cannot quarantine; use `on_fail: quarantine` on a check"
        refused |= {option.name: cannot for option in ON_READ if option.name not in theirs}
    own, options = _split(doc, read_by_engine(spec), spec.read, f"the read of {what}", refused, found)
    if not spec.can(Capability.NATIVE_SCAN, Capability.ARROW_READ):
        found.append(Problem(Code.BAD_OPTION, f"connector {spec.name} cannot read", doc.at, "use another connection"))
    sound = len(found) == before
    pointers: dict[str, Value] | None = {} if spec.can(Capability.COLUMN_POINTERS) else None
    contract = read_contract(own.section("columns"), pointers, found) if "columns" in own.values else None
    if pointers:
        options = Options({**options.values, POINTERS: pointers}, doc)
    side = Side("read", entity, options, config, contract=contract)
    if spec.review and sound:
        found += spec.review(side)
    if contract is None and spec.default_contract:
        contract = spec.default_contract(side)
    sync = read_sync(own.section("sync")._replace(at=own.at("sync")), contract, found) if "sync" in own.values else None
    if (key := spec.feed_option) and key in options.values:
        if sync:
            message = f"the read of {what} has both '{key}' and a sync mode"
            found.append(Problem(Code.TWO_MECHANISMS, message, options.at(key), "keep one of the two"))
        sync = Feed(options.at(key), of_files=False)
    if contract and spec.added_columns:
        declared = {header_key(column.name) for column in contract}
        added = spec.added_columns(side)
        contract += tuple(column for column in added if header_key(column.name) not in declared)
    most = most_rejects(own, "on_error", found) if sound else None
    return Read(contract, options, sync, read_retry(own, connection.retry, found), most)


def write_side(doc: Entries, what: str, entity: str, connection: Connection, found: list[Problem]) -> Write:
    spec, config, before = connection.spec, connection.options, len(found)
    own, options = _split(doc, WRITE, spec.write, f"the write of {what}", {**_REFUSED_IN_WRITE, **spec.refused}, found)
    write = Write(
        own.text("strategy") or "",
        own.names("keys"),
        own.names("partition_by"),
        own.text("schema_policy") or "",
        options,
        own.text("duplicates"),
        read_retry(own, connection.retry, found),
        own.names("order_by"),
        own.text("on_delete"),
    )
    if spec.review and len(found) == before:
        keys = write.keys if write.strategy == "merge" else None
        found += spec.review(Side("write", entity, options, config, write.partition_by, merge_keys=keys))
    found += _merge_problems(write, own, what)
    strategies = _strategies(spec)
    if write.strategy not in strategies:
        message = f"connector {spec.name} cannot write with strategy {write.strategy}"
        hint = f"use {' or '.join(strategies) or 'another connection'}"
        found.append(Problem(Code.NO_SUCH_STRATEGY, message, own.at("strategy"), hint))
    if write.on_delete in ("delete", "soft") and not spec.can(Capability.APPLY_DELETES):
        message = f"connector {spec.name} cannot apply deletes"
        found.append(Problem(Code.CANNOT_DELETE, message, own.at("on_delete"), "use ignore, or another connection"))
    if write.partition_by and not spec.can(Capability.PARTITIONED_WRITES):
        message = f"connector {spec.name} cannot partition its writes"
        found.append(Problem(Code.CANNOT_PARTITION, message, own.at("partition_by"), "remove `partition_by`"))
    return write


def _merge_problems(write: Write, own: Options, what: str) -> Iterator[Problem]:
    if write.strategy != "merge":
        given = {"keys": write.keys, "order_by": write.order_by, "duplicates": write.duplicates in ("fail", "latest")}
        for key in filter(given.get, given):
            hint = f"set `strategy: merge`, or remove `{key}`"
            yield Problem(Code.KEYS_WITHOUT_MERGE, f"{what} has {key} but is not a merge", own.at(key), hint)
        return
    if not write.keys:
        hint = "add `keys` with the columns that identify a row"
        yield Problem(Code.MERGE_WITHOUT_KEYS, f"the merge into {what} has no keys", own.at("strategy"), hint)
    if write.duplicates == "latest" and not write.order_by:
        hint = "add `order_by` with the columns whose highest value wins"
        yield Problem(_VALUE, f"nothing says which row of {what} is the latest", own.at("duplicates"), hint)


def _strategies(spec: ConnectorSpec) -> list[str]:
    if not spec.can(Capability.NATIVE_COPY, Capability.ARROW_WRITE):
        return []
    optional = {"replace": Capability.REPLACE, "merge": Capability.MERGE}
    return ["append", *(name for name, capability in optional.items() if spec.can(capability))]


def _split(
    doc: Entries, engine: Schema, connector: Schema, what: str, refused: Refused, found: list[Problem]
) -> tuple[Options, Options]:
    """The engine's options and the connector's. They are read together, so that a typo finds its word in either."""
    values = read_options(doc, engine + connector, what, Code.BAD_OPTION, found, refused).values
    own, theirs = ({o.name: values[o.name] for o in schema if o.name in values} for schema in (engine, connector))
    return Options(own, doc), Options(theirs, doc)


def read_contract(doc: Entries, pointers: dict[str, Value] | None, found: list[Problem]) -> tuple[Column, ...]:
    """Fills `pointers`, which is None if the connector takes none."""
    if not doc.entries:
        found.append(Problem(Code.BAD_YAML, "'columns' is empty", doc.at, "list the columns, or remove the key"))
    columns: dict[str, Column] = {}
    for entry in _rejoined(doc.entries):
        key = header_key(entry.key)
        if not key or key in columns:
            message = f"column {entry.key!r} is blank or listed twice"
            found.append(Problem(Code.BAD_YAML, message, entry.at, "names must differ by more than case and blanks"))
        elif (text := _type_text(entry, pointers, found)) is not None:
            try:
                columns[key] = Column(entry.key, parse_type(text))
            except Refusal as refusal:
                cause = f"{text.shown} is not a valid type" if isinstance(text, Hidden) else refusal.problem.message
                message = f"column '{entry.key}': {cause}"
                found.append(Problem(Code.BAD_TYPE, message, entry.at, refusal.problem.hint))
    return tuple(columns.values())


def _rejoined(entries: tuple[Entry, ...]) -> list[Entry]:
    """Inside { }, YAML splits an unquoted `decimal(12,2)` at its comma, into a value and a key with none."""
    whole: list[Entry] = []
    for entry in entries:
        start = whole[-1].value if whole else None
        if is_null(entry.value) and isinstance(start, Scalar) and start.text.count("(") > start.text.count(")"):
            text = f"{start.text},{entry.key}"
            whole[-1] = whole[-1]._replace(value=Scalar(start.at, text, text))
        else:
            whole.append(entry)
    return whole


def _type_text(entry: Entry, pointers: dict[str, Value] | None, found: list[Problem]) -> str | None:
    match entry.value:
        case Scalar(value=str() as text):
            return text
        case Entries():
            refused = {"pointer": (Code.BAD_OPTION, "declare the enclosing column as a struct or as json")}
            doc, what = entry.value._replace(entries=tuple(_rejoined(entry.value.entries))), f"column '{entry.key}'"
            long = read_options(doc, COLUMN, what, Code.BAD_YAML, found, refused if pointers is None else None)
            if pointers is not None and "pointer" in long.values:
                pointers[entry.key] = long.values["pointer"]
            return long.text("type")
    hint = "write it like `id: bigint`"
    found.append(Problem(Code.BAD_YAML, f"column '{entry.key}' has no type", entry.at, hint))
    return None
