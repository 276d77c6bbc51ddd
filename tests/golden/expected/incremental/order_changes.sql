-- output: lake.order_changes (parquet, append)
-- incremental: raw.orders (updated_at > watermark)
-- Files cannot be merged into, so this is an append, which may get a row twice.
select id, amount, status, updated_at
from staging.src_raw__orders
where true /* watermark */
