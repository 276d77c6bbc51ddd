pipeline: orders
checks:
  - not_null: [id, status]
  - accepted_values: {column: status, values: [new, paid, shipped, cancelled]}
