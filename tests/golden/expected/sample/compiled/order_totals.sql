-- output: lake.order_totals (csv, replace)
select status, count(*) as orders, sum(amount) as total
from staging.stg_orders
group by status
order by status
