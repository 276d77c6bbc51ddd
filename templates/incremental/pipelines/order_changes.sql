-- Files cannot be merged into, so this is an append, which may get a row twice.
INSERT INTO {{ sink('lake', 'order_changes', strategy: 'append', duplicates: 'accept') }}
select id, amount, status, updated_at
from {{ source('raw', 'orders') }}
where updated_at > {{ watermark('raw', 'orders') }}
