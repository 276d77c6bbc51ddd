pipeline: stg_customers
checks:
  - not_null: [id, segment]
  - unique: [id]
  - row_count: {min: 1}
