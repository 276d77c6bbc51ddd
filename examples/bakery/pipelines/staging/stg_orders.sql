-- A column that the tills gain is added to the warehouse too.
INSERT INTO {{ sink('warehouse', 'core.orders', strategy: 'merge', keys: 'id', schema_policy: 'additive') }}
select * from {{ source('tills', 'orders') }}
