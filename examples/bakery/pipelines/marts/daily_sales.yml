pipeline: daily_sales
checks:
  - unique: [day, shop_id, segment]
  # This fails if an order's customer is missing from the export.
  - not_null: [segment]
