raw:
  connector: localfiles
  root: data
  entities:
    orders:
      read:
        columns:
          id: bigint
          amount: decimal(12,2)
          status: varchar
          updated_at: timestamp

lake:
  connector: localfiles
  root: out
