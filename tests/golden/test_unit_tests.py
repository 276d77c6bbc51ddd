"""What unit tests print, byte for byte."""

from tests.golden.test_golden import EXPECTED, expect

MISTAKES = """\
pipeline: orders_enriched
tests:
  - just text
  - name: no expectation
  - name: misspelt
    givne: {}
    expect:
  - name: forms
    given:
      stg_orders: {rows: [], csv: a.csv}
      raw.customers:
        rows: [1, {id:1}, {id: 1, ID: 2}]
        delimiter: ";"
    expect: []
  - name: inputs
    vars: {min_amuont: 1}
    given:
      stg_order: []
      raw.customers: {rows: [], watermark: 1}
      source('raw', 'customers'): []
    expect: []
  - name: missing
    given: {raw.customers: []}
    expect: []
  - {name: missing, expect: []}
  - name: shadowed
    given: {stg_orders: [], raw.orders: [], raw.customers: []}
    expect: []
  - name: given values
    given:
      stg_orders:
        - {id: 1}
        - {id: 2.5}
      raw.customers: |
        id;email
        1;a
        x;b
    expect: []
  - name: expected columns
    given: {stg_orders: [{id: 1}], raw.customers: []}
    expect:
      - {id: 1, emial: null}
  - name: files
    given: {stg_orders: data/order.csv, raw.customers: {csv: data/customers.csv, encoding: klingon}}
    expect: []
  - name: empty
    given: {stg_orders: [], raw.customers: []}
    expect: []
"""
FAILURES = """\
pipeline: orders_enriched
tests:
  - name: one value
    given:
      stg_orders: [{id: 9, customer_id: 1, amount: 1}, {id: 10, customer_id: 1, amount: 2}]
      raw.customers: [{id: 1, email: a}]
    expect: [{id: 9, amount: 1.01, email: a}, {id: 10, amount: 2.01, email: a}]
  - name: a column left out
    given: {stg_orders: [{id: 1, status: paid}], raw.customers: []}
    expect: [{id: 1}]
  - name: values that look alike
    given:
      stg_orders: [{status: "NULL"}, {status: "a "}, {status: ""}, {status: "\\e[2J"}, {status: b}, {status: b}]
      raw.customers: []
    expect: [{status: null}, {status: a}]
  - name: many rows
    given: {stg_orders: data/many.csv, raw.customers: []}
    expect: []
"""


def test_mistakes_are_found_by_validate(sample):
    sample.write({"pipelines/configs/orders_enriched.yml": MISTAKES})
    expect(EXPECTED / "errors/tests.txt", sample.pz("validate", code=2).stderr)


def test_row_diffs(sample):
    many = "id\n" + "".join(f"{number}\n" for number in range(25))
    sample.write({"pipelines/configs/orders_enriched.yml": FAILURES, "data/many.csv": many})
    expect(EXPECTED / "sample/unit-tests.txt", sample.pz("test", "--unit", code=1).stdout)
