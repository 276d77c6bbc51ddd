INSERT INTO {{ sink('warehouse', 'core.customers', strategy: 'replace') }}
select
    "Customer No" as id,
    trim("Segment") as segment,
    "Changed On" as changed_on,
    "Credit Limit" as credit_limit
from {{ source('crm', 'customers') }}
