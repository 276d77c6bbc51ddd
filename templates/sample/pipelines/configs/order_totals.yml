pipeline: order_totals
tests:
  - name: adds up each status
    given:
      stg_orders:
        - {status: paid, amount: 25.50}
        - {status: paid, amount: 42.10}
        - {status: shipped, amount: 120}
    expect:
      - {status: paid, orders: 2, total: 67.60}
      - {status: shipped, orders: 1, total: 120}
