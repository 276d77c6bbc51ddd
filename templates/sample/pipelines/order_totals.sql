INSERT INTO {{ sink('lake', 'order_totals', format: 'csv', strategy: 'replace') }}
select status, count(*) as orders, sum(amount) as total
from {{ ref('stg_orders') }}
group by status
order by status
