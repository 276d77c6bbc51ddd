-- output: lake.orders_curated (parquet, replace)
select o.id, o.amount, o.status, c.email
from staging.stg_orders as o
left join staging.src_raw__customers as c on c.id = o.customer_id
order by o.id
