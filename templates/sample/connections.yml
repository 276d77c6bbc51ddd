raw:
  connector: localfiles
  root: data
  entities:
    orders:
      read:
        columns:
          id: bigint
          customer_id: bigint
          amount: decimal(12,2)
          status: varchar
          ordered_on: date
    customers:
      read:
        columns:
          id: bigint
          email: varchar
          country: varchar

lake:
  connector: localfiles
  root: out
