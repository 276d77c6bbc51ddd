pipeline: ticket_changes
checks:
  - not_null: [id]
