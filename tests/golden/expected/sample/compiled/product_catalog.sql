-- output: lake.product_catalog (csv, replace)
-- This read is declared at the call, so connections.yml does not mention it.
select id, name, price
from staging.src_raw__products
order by id
