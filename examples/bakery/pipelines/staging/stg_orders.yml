pipeline: stg_orders
checks:
  - accepted_values: {column: status, values: [paid, refunded]}
