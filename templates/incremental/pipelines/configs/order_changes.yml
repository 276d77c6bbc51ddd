pipeline: order_changes
checks:
  - not_null: [id]
