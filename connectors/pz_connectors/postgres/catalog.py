"""Queries of PostgreSQL's catalog and statistics."""

from collections.abc import Sequence

from pz_connectors.databases.options import Table
from pz_connectors.postgres.dialect import Postgres

READER = "pz read"
"""The application name of pz's reading connections, which commit no rows."""
_HIDDEN_MINUTES = 15


def _resolving(columns: str) -> str:
    """Domains become their base types. `columns` has each one's position, name, type, modifier and collation."""
    return f"""WITH RECURSIVE c(n, name, type, modifier, coll, listed, domain, depth) AS (
    SELECT *, false, false, 0 FROM ({columns}) AS given
    UNION ALL
    SELECT n, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
        CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, coll, listed OR typtype <> 'd', domain OR typtype = 'd',
        depth + 1
    FROM c JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd' OR (typinput = 'array_in'::regproc AND NOT listed)
)
SELECT DISTINCT ON (n) name, format_type(type, modifier) || CASE WHEN listed THEN '[]' ELSE '' END, domain,
    (SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation
     WHERE oid = coll AND collname <> 'default')
FROM c ORDER BY n, depth DESC"""


def relation(table: Table) -> str:
    """Its oid, whether COPY can fill it, whether row security applies, and its identity columns."""
    schema, name = map(Postgres().text, table)
    return (
        "SELECT c.oid::bigint, relkind IN ('r', 'p') AND NOT relrowsecurity AND NOT relhasrules,"
        " row_security_active(c.oid),"
        " array(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attidentity = 'a')"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        f" WHERE nspname = {schema} AND relname = {name} AND relkind IN ('r', 'p', 'v', 'm', 'f')"
    )


def table_columns(oid: int) -> str:
    return _resolving(
        "SELECT attnum::int, attname::text, atttypid, atttypmod, attcollation FROM pg_attribute"
        f" WHERE attrelid = {oid} AND attnum > 0 AND NOT attisdropped"
    )


def unique_keys(oid: int) -> str:
    """Those that compare as their columns do."""
    return f"""SELECT array_agg(attname::text)
FROM pg_index CROSS JOIN unnest(indkey::int2[], indcollation::oid[]) WITH ORDINALITY AS k(number, coll, n)
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
WHERE indrelid = {oid} AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND n <= indnkeyatts
GROUP BY indexrelid HAVING bool_and(indimmediate AND coll = attcollation)"""


def result_columns(described: Sequence[tuple[str, int, int]]) -> str:
    text = Postgres().text
    rows = (
        f"({at}, {text(name)}, {oid}::oid, {modifier}, 0::oid)" for at, (name, oid, modifier) in enumerate(described)
    )
    return _resolving(f"VALUES {', '.join(rows)}")


def open_transactions(zoned: bool) -> str:
    """When the oldest other transaction began, whether that is a guess, the time now, and the snapshot.

    A column with no zone may hold UTC or the server's local time, so the earlier of the two counts. A second is taken
    off for columns that round. Everyone can see the lock that each transaction holds, but not its start.
    """
    local = "'UTC'" if zoned else "(SELECT reset_val FROM pg_settings WHERE name = 'TimeZone')"
    guess = f"- interval '{_HIDDEN_MINUTES} minutes'"

    def shown(moment: str) -> str:
        earlier = f"least({moment} AT TIME ZONE 'UTC', {moment} AT TIME ZONE {local})"
        return f"to_char({earlier} - interval '1 second', 'YYYY-MM-DD HH24:MI:SS')"

    return f"""WITH others(began, hidden) AS (
    SELECT coalesce(xact_start, now() {guess}), xact_start IS NULL FROM pg_stat_activity
    WHERE datname = current_database() AND usesysid IS NOT NULL AND application_name <> '{READER}'
        AND pid <> pg_backend_pid()
        AND coalesce(backend_type, '') NOT IN ('autovacuum worker', 'walsender', 'parallel worker')
        AND (xact_start IS NOT NULL OR coalesce(state, 'disabled') = 'disabled'
            AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'virtualxid'))
    UNION ALL SELECT prepared {guess}, false FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL SELECT now() {guess}, false FROM txid_current_snapshot() AS s
    WHERE pg_is_in_recovery() AND txid_snapshot_xmin(s) <> txid_snapshot_xmax(s)
)
SELECT {shown("min(began)")}, coalesce(bool_or(hidden), false), {shown("now()")}, txid_current_snapshot()::text,
    quote_ident(current_user)
FROM others"""
