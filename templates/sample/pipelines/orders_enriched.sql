INSERT INTO {{ sink('lake', 'orders_curated', format: 'parquet', strategy: 'replace') }}
select o.id, o.amount, o.status, c.email
from {{ ref('stg_orders') }} as o
left join {{ source('raw', 'customers') }} as c on c.id = o.customer_id
order by o.id
