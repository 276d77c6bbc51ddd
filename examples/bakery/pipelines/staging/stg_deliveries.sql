INSERT INTO {{ sink('warehouse', 'core.deliveries', strategy: 'merge', keys: 'order_id') }}
select * from {{ source('courier', 'deliveries') }}
