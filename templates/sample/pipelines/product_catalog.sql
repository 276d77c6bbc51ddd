-- This read is declared at the call, so connections.yml does not mention it.
INSERT INTO {{ sink('lake', 'product_catalog', format: 'csv', strategy: 'replace') }}
select id, name, price
from {{ source('raw', 'products',
               path: 'products.csv',
               columns: { id: 'bigint', name: 'varchar', price: 'decimal(8,2)' }) }}
order by id
