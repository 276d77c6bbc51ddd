tills:
  connector: postgres
  host: ${DB_HOST}
  port: ${DB_PORT}
  user: ${DB_USER}
  password: ${DB_PASSWORD}
  database: ${TILLS_DATABASE}
  entities:
    orders:
      read:
        # A till that was offline sends its orders up to two days late.
        sync: {mode: incremental, cursor: updated_at, lookback: 2d}

crm:
  connector: localfiles
  root: crm
  entities:
    customers:
      read:
        date_format: "%d.%m.%Y"
        decimal_separator: ","
        columns:
          Customer No: varchar
          Segment: varchar
          Changed On: date
          Credit Limit: decimal(10,2)

courier:
  connector: http
  base_url: ${COURIER_URL}
  auth: {type: bearer, token: "${COURIER_TOKEN}"}
  retry: {max_attempts: 3, base_delay: 250ms}
  entities:
    deliveries:
      read:
        path: /deliveries
        query: {updated_after: "{{ watermark }}"}
        items: /data
        pagination: {strategy: cursor, param: after, pointer: /next}
        columns:
          order_id: bigint
          fee: decimal(10,2)
          updated_at: timestamptz
        sync: {mode: incremental, cursor: updated_at}

warehouse:
  connector: postgres
  host: ${DB_HOST}
  port: ${DB_PORT}
  user: ${DB_USER}
  password: ${DB_PASSWORD}
  database: ${WAREHOUSE_DATABASE}

lake:
  connector: s3
  root: ${S3_BUCKET}/marts
  region: ${S3_REGION}
  endpoint: ${S3_ENDPOINT}
  url_style: path
  access_key: ${S3_ACCESS_KEY}
  secret_key: ${S3_SECRET_KEY}
