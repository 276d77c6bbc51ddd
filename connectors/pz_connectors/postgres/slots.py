"""The decisions and statements of change capture on PostgreSQL."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from hashlib import sha256
from itertools import starmap
from typing import Any, NamedTuple

from pz_connectors.abi import ReadRequest
from pz_connectors.databases.fields import Field
from pz_connectors.databases.options import Table
from pz_connectors.postgres.dialect import Postgres
from pz_pure.project.environments import suffix

_DIALECT = Postgres()
_text = _DIALECT.text


def _default_name(*parts: str) -> str:
    name = re.sub("[^a-z0-9_]", "_", "_".join(("pz", *parts)).lower())
    return name if len(name) <= 63 else f"{name[:54]}_{sha256(name.encode()).hexdigest()[:8]}"


def slot_name(request: ReadRequest) -> str:
    name = getattr(request.read.sync, "slot", None) or _default_name(request.connection, request.entity)
    return _default_name(name.removeprefix("pz_"), suffix(request.env)) if request.env else name


def publication_name(request: ReadRequest) -> str:
    return request.read.options.text("publication") or _default_name(request.connection)


def lsn(position: int) -> str:
    return f"{position >> 32:X}/{position & 0xFFFFFFFF:X}"


def position_of(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


class Token(NamedTuple):
    """Every transaction that commits before `position` has been delivered."""

    position: int
    slot: str
    shape: str
    """A digest of the table. If it changes, rows may have changed with nothing in the log."""
    created: bool
    """Whether pz made the slot."""

    @property
    def text(self) -> str:
        return f"{self.position:016X} {self.slot} {self.shape} {'created' if self.created else 'found'}"


def claim(slot: str) -> Token:
    """Stored before a slot is made whose name does not show that it is pz's."""
    return Token(0, slot, "none", True)


def token_of(text: str | None, slot: str) -> Token | None:
    """PipelineZ's token is only a position, so it leads to a new snapshot. One that is not a token names no slot."""
    if text is None:
        return None
    if (found := re.fullmatch(r"([0-9A-F]{16})(?: (\w+) (\w+) (created|found))?", text)) is None:
        return Token(1, "", "", False)
    return Token(int(found[1], 16), found[2] or slot, found[3] or "", found[4] != "found")


class Slot(NamedTuple):
    usable: bool
    """Whether it is a pgoutput slot of this database."""
    invalid: bool
    confirmed: int
    retained: int | None


def slot_sql(name: str) -> str:
    return (
        "SELECT coalesce(plugin = 'pgoutput' AND database = current_database(), false),"
        " coalesce(wal_status = 'lost', false), coalesce(confirmed_flush_lsn - '0/0', 0)::bigint,"
        f" (pg_current_wal_lsn() - restart_lsn)::bigint FROM pg_replication_slots WHERE slot_name = {_text(name)}"
    )


def owns(name: str, slot: Slot, token: Token | None) -> bool:
    return slot.usable and (name.startswith("pz_") or bool(token and token.slot == name and token.created))


def history_lost(name: str, slot: Slot | None, token: Token, end: int) -> str | None:
    if token == claim(token.slot):
        return None
    if token.slot != name:
        return f"the stored token belongs to the slot {token.slot}" if token.slot else "the stored token is not valid"
    if token.position > end:
        return "the stored token is past the end of the log, as after a restore from a backup"
    if slot is None or slot.invalid:
        return f"the slot {name} {'has been invalidated' if slot else 'no longer exists'}"
    return f"something else has read the slot {name} past the stored token" if slot.confirmed > token.position else None


def facts_sql(table: Table, publication: str) -> str:
    """One JSON object. Rows go through to_jsonb, since the catalog's columns differ between versions."""
    this, name = f"{_text(_DIALECT.table(table))}::regclass", _text(publication)
    listed = f"pubname = {name} AND schemaname = {_text(table.schema)} AND tablename = {_text(table.name)}"
    return f"""SELECT json_build_object(
    'version', current_setting('server_version_num')::int, 'wal_level', current_setting('wal_level'),
    'standby', pg_is_in_recovery(), 'role', quote_ident(current_user),
    'replicates', (SELECT rolsuper OR rolreplication FROM pg_roles WHERE rolname = current_user),
    'oid', c.oid::bigint, 'kind', relkind, 'logged', relpersistence = 'p', 'identity', relreplident,
    'width', relnatts, 'schema', relnamespace::bigint,
    'odd_partitions', (SELECT json_agg(p.oid::regclass::text) FROM pg_partition_tree(c.oid)
        JOIN pg_class p ON p.oid = relid WHERE level > 0 AND isleaf AND p.relreplident NOT IN (c.relreplident, 'f')),
    'hides_rows', row_security_active(c.oid), 'parent', EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    'columns', (SELECT json_agg(json_build_array(attname, attgenerated <> '', attnum, atttypid, atttypmod, xmin::text,
        (SELECT json_agg(enumlabel ORDER BY oid) FROM pg_enum
         WHERE enumtypid IN (atttypid, (SELECT typelem FROM pg_type WHERE oid = atttypid))))
        ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'key', (SELECT json_agg(attname ORDER BY attnum) FROM pg_index JOIN pg_attribute ON attrelid = indrelid
        AND attnum = ANY (indkey[0:indnkeyatts - 1]) WHERE indrelid = c.oid AND indimmediate
        AND CASE relreplident WHEN 'i' THEN indisreplident ELSE indisprimary END),
    'publication', (SELECT to_jsonb(p) || jsonb_build_object('xmin', xmin::text)
        FROM pg_publication p WHERE pubname = {name}),
    'listed', (SELECT to_jsonb(t) FROM pg_publication_tables t WHERE {listed}),
    'membership', (SELECT r.oid FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid
        WHERE pubname = {name} AND prrelid = c.oid),
    'partitions', (SELECT json_agg(relid::oid ORDER BY relid::oid) FROM pg_partition_tree(c.oid)),
    'rewrites', (SELECT json_agg(pg_relation_filenode(relid) ORDER BY relid::oid)
        FROM pg_partition_tree(c.oid) WHERE level > 0)
)::text FROM pg_class c WHERE c.oid = {this}"""


def schema_membership_sql(facts: dict[str, Any]) -> str | None:
    """Since version 15, a publication can have a whole schema."""
    if facts["version"] < 150000 or facts["membership"] or not facts["publication"]:
        return None
    own = f"pnpubid = {int(facts['publication']['oid'])} AND pnnspid = {int(facts['schema'])}"
    return f"SELECT oid::bigint FROM pg_publication_namespace WHERE {own}"


def shape_of(facts: dict[str, Any]) -> str:
    """A catalog row's xmin shows any change to it, even one that was undone. A partition's truncation is not logged."""
    parts = [facts[key] for key in ("oid", "width", "columns", "key", "membership", "partitions", "rewrites")]
    return sha256(json.dumps([*parts, facts["publication"]["xmin"]]).encode()).hexdigest()[:16]


def published_columns(facts: dict[str, Any]) -> list[str]:
    return [name for name, generated, *_ in facts["columns"] if not generated]


def unmet(facts: dict[str, Any], table: Table, publication: str) -> Iterator[str]:
    name, quoted = _DIALECT.table(table), _DIALECT.quote(publication)
    published, listed, whole = facts["publication"], facts["listed"] or {}, facts["kind"] == "p"
    if facts["version"] < 140000 or facts["standby"]:
        yield "the server must be a primary, of version 14 or later"
    if facts["wal_level"] != "logical":
        yield "wal_level is not logical: ALTER SYSTEM SET wal_level = logical; and restart the server"
    if not facts["replicates"]:
        yield f"the role may not replicate: ALTER ROLE {facts['role']} REPLICATION;"
    if facts["hides_rows"]:
        yield f"row security would hide rows from the snapshot: ALTER ROLE {facts['role']} BYPASSRLS;"
    if facts["kind"] not in "rp" or (facts["parent"] and not whole):
        yield f"{table} must be a table, and have no children but partitions"
    elif not facts["logged"]:
        yield f"{table} is not logged: ALTER TABLE {name} SET LOGGED;"
    if not facts["key"] or not set(facts["key"]) <= set(published_columns(facts)):
        yield f"{table} has no key that is neither deferrable nor generated: ALTER TABLE {name} ADD PRIMARY KEY (...);"
    if facts["identity"] == "n":
        yield f"its deletes carry no key: ALTER TABLE {name} REPLICA IDENTITY DEFAULT;"
    for partition in facts["odd_partitions"] or ():
        yield f"a partition's deletes may not carry the key: ALTER TABLE {partition} REPLICA IDENTITY FULL;"
    via_root, actions = "publish_via_partition_root = true", ("insert", "update", "delete", "truncate")
    if published is None:
        yield f"there is no publication: CREATE PUBLICATION {quoted} FOR TABLE {name}{f' WITH ({via_root})' * whole};"
        return
    if not all(published[f"pub{action}"] for action in actions):
        yield f"the publication omits changes: ALTER PUBLICATION {quoted} SET (publish = '{', '.join(actions)}');"
    if whole and not published["pubviaroot"]:
        yield f"the publication names partitions: ALTER PUBLICATION {quoted} SET ({via_root});"
    elif not listed:
        yield f"the publication lacks the table: ALTER PUBLICATION {quoted} ADD TABLE {name};"
    elif listed.get("rowfilter") or not set(published_columns(facts)) <= set(
        listed.get("attnames") or published_columns(facts)
    ):
        again = " ".join(f"ALTER PUBLICATION {quoted} {verb} TABLE {name};" for verb in ("DROP", "ADD"))
        yield f"the publication omits rows or columns: {again}"


def peek_sql(slot: str, publication: str, end: int) -> str:
    options = f"'proto_version', '1', 'publication_names', {_text(_DIALECT.quote(publication))}"
    return f"SELECT data FROM pg_logical_slot_peek_binary_changes({_text(slot)}, '{lsn(end)}', NULL, {options})"


def dropping(slot: str) -> str:
    return f"SELECT pg_drop_replication_slot({_text(slot)})"


def advance_sql(token: Token) -> str:
    target = f"'{lsn(token.position)}'"
    behind = f"slot_name = {_text(token.slot)} AND confirmed_flush_lsn < {target}"
    return f"SELECT pg_replication_slot_advance(slot_name, {target})::text FROM pg_replication_slots WHERE {behind}"


def rereading_sql(
    table: Table, fields: Sequence[Field], key: Sequence[str], changes: Sequence[Sequence[Any]], needed: Collection[int]
) -> str:
    """The present row of each change, as the log would spell it. A row that has gone since counts as deleted.

    A change is its operation, commit, place and time, and then its key.
    """
    quote, types = _DIALECT.quote, {field.name: field.native for field in fields}
    rows = (
        f"('{op}', {commit}, {place}, {time}, {', '.join(map(_text, own))})"
        for op, commit, place, time, *own in changes
    )
    match = " AND ".join(f"t.{quote(name)} = v.k{at}::{types[name]}" for at, name in enumerate(key))

    def value(at: int, name: str) -> str:
        if name in key or at not in needed:
            return f"v.k{key.index(name)}" if name in key else "NULL::text"
        return f"CASE WHEN num_nulls(t.{quote(name)}) = 0 THEN format('%s', t.{quote(name)}) END"

    operation = f"CASE WHEN t.{quote(key[0])} IS NULL THEN 'delete' ELSE v.op END"
    items = [operation, "v.lsn::bigint", "v.place::bigint", "v.at::bigint", *starmap(value, enumerate(types))]
    names = ", ".join(["op", "lsn", "place", "at", *(f"k{at}" for at in range(len(key)))])
    relations = f"(VALUES {', '.join(rows)}) AS v({names}) LEFT JOIN {_DIALECT.table(table)} AS t ON {match}"
    return f"SELECT {', '.join(items)} FROM {relations}"
