-- A total needs every order, and stg_orders holds only tonight's. So this reads the warehouse, after the merges.
INSERT INTO [
    {{ sink('warehouse', 'mart.daily_sales', strategy: 'replace') }},
    {{ sink('lake', 'daily_sales', strategy: 'replace') }}
]
select
    o.placed_at::date as day,
    o.shop_id,
    case when o.customer_id is null then 'Walk-in' else c.segment end as segment,
    count(*) as orders,
    sum(o.amount) as revenue,
    coalesce(sum(d.fee), 0) as delivery_fees
from {{ source('warehouse', 'core.orders') }} as o
left join {{ source('warehouse', 'core.customers') }} as c on c.id = o.customer_id
left join {{ source('warehouse', 'core.deliveries') }} as d on d.order_id = o.id
where o.status = 'paid'
group by all
