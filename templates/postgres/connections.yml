shop:
  connector: postgres
  host: ${PGHOST}
  port: ${PGPORT}
  database: ${PGDATABASE}
  user: ${PGUSER}
  password: ${PGPASSWORD}
  entities:
    shop.orders:
      read:
        columns:
          id: bigint
          customer_id: bigint
          status: varchar
          amount: decimal(12,2)
          updated_at: timestamptz

# The same database, so that one is enough to try this.
mart:
  connector: postgres
  host: ${PGHOST}
  port: ${PGPORT}
  database: ${PGDATABASE}
  user: ${PGUSER}
  password: ${PGPASSWORD}
