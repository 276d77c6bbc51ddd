select id, customer_id, amount, status
from staging.src_raw__orders
where amount >= 10
