INSERT INTO {{ sink('mart', 'mart.orders', strategy: 'merge', keys: ['id'], order_by: ['updated_at']) }}
select id, customer_id, lower(status) as status, amount, updated_at
from {{ source('shop', 'shop.orders') }}
where updated_at > {{ watermark('shop', 'shop.orders') }}
