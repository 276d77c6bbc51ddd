pipeline: orders_enriched
tags: [daily]
checks:
  - not_null: [id, email]
  - unique: [id]
