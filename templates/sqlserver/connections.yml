shop:
  connector: sqlserver
  host: ${MSSQL_HOST}
  port: ${MSSQL_PORT}
  database: ${MSSQL_DATABASE}
  user: ${MSSQL_USER}
  password: ${MSSQL_PASSWORD}
  # For a test server with a self-signed certificate:
  # trust_server_certificate: true
  entities:
    shop.orders:
      read:
        columns:
          id: bigint
          customer_id: bigint
          status: varchar
          amount: decimal(12,2)
          updated_at: timestamp

# The same database, so that one is enough to try this.
mart:
  connector: sqlserver
  host: ${MSSQL_HOST}
  port: ${MSSQL_PORT}
  database: ${MSSQL_DATABASE}
  user: ${MSSQL_USER}
  password: ${MSSQL_PASSWORD}
  # For a test server with a self-signed certificate:
  # trust_server_certificate: true
