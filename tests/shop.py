"""Projects to draw: a small shop with a failing check, and a warehouse of any size."""

import random

from tests.support import BASE

_SOURCES = {
    "orders": "id: bigint, customer_id: bigint, status: varchar, placed_on: date",
    "items": "order_id: bigint, product_id: bigint, quantity: int",
    "products": "id: bigint, name: varchar, price: 'decimal(8,2)'",
    "customers": "id: bigint, email: {type: varchar, redact: true}, country: varchar",
}
_ROWS = {
    "orders": (
        "id,customer_id,status,placed_on",
        4200,
        lambda n: f"{n},{n % 640},{('paid', 'paid', 'open')[n % 3]},2026-03-{n % 28 + 1:02}",
    ),
    "items": ("order_id,product_id,quantity", 11800, lambda n: f"{n % 4200},{n * 7 % 85},{n % 4 + 1}"),
    "products": ("id,name,price", 85, lambda n: f"{n},loaf {n},{n % 9 + 2}.50"),
    "customers": ("id,email,country", 640, lambda n: f"{n},buyer{n}@example.com,{'' if n % 300 == 7 else 'NL'}"),
    "refunds": ("order_id,amount", 96, lambda n: f"{n * 3},4.50"),
}
_PIPELINES = {
    "paid_orders": "select id, customer_id, placed_on\nfrom {{ source('shop', 'orders') }}\nwhere status = 'paid'",
    "priced_items": """select i.order_id, p.name, i.quantity * p.price as amount
from {{ source('shop', 'items') }} as i
join {{ source('shop', 'products') }} as p on p.id = i.product_id""",
    "refunded": "select order_id, sum(amount) as refund\nfrom {{ source('shop', 'refunds') }}\ngroup by order_id",
    "order_totals": """select o.id, o.customer_id, o.placed_on,
  sum(i.amount) as total
from {{ ref('paid_orders') }} as o
join {{ ref('priced_items') }} as i
  on i.order_id = o.id
group by all""",
    "revenue": """INSERT INTO {{ sink('lake', 'revenue', strategy: 'replace') }}
select t.placed_on, sum(t.total - coalesce(r.refund, 0)) as net
from {{ ref('order_totals') }} as t
left join {{ ref('refunded') }} as r on r.order_id = t.id
group by all""",
    "buyers": """INSERT INTO {{ sink('lake', 'buyers', strategy: 'replace') }}
select c.email, c.country, sum(t.total) as spent
from {{ source('shop', 'customers') }} as c
join {{ ref('order_totals') }} as t on t.customer_id = c.id
group by all""",
    "bestsellers": """INSERT INTO {{ sink('lake', 'bestsellers', strategy: 'replace') }}
select name, sum(amount) as sold from {{ ref('priced_items') }} group by name order by sold desc limit 10""",
}
_SIDECARS = {
    "refunded": "materialization: ephemeral",
    "order_totals": "tags: [finance]\nchecks:\n  - unique: [id]\n  - not_null: [total]",
    "buyers": "checks:\n  - not_null: [country]",
}
SHOP = {
    "project.yml": "name: bakery\nversion: 1\n",
    "connections.yml": "lake: {connector: localfiles, root: out}\nshop:\n  connector: localfiles\n  root: data\n  entities:\n"
    + "".join(f"    {name}: {{read: {{columns: {{{columns}}}}}}}\n" for name, columns in _SOURCES.items()),
    **{f"data/{name}.csv": "\n".join([header, *map(row, range(rows))]) for name, (header, rows, row) in _ROWS.items()},
    **{f"pipelines/{name}.sql": sql for name, sql in _PIPELINES.items()},
    **{f"pipelines/configs/{name}.yml": f"pipeline: {name}\n{text}\n" for name, text in _SIDECARS.items()},
}


def warehouse(domains):
    """25 nodes to a domain: sources, staging, joins that now and then reach into another domain, marts and sinks."""
    pick, files, joins = random.Random(1), dict(BASE), []
    for domain in range(domains):
        staged, own = [f"stg_d{domain}_{n}" for n in range(6)], [f"int_d{domain}_{n}" for n in range(5)]
        for name in staged:
            files[f"pipelines/{name}.sql"] = (
                f"select id, v from {{{{ source('raw', '{name[4:]}', path: 'e.csv') }}}} where v > 0"
            )
        marts = [f"mart_d{domain}_{n}" for n in range(4)]
        inputs = {
            name: (staged[n], staged[n + 1] if n else pick.choice(joins[-15:] or staged)) for n, name in enumerate(own)
        }
        inputs |= {name: (own[n + 1], pick.choice([own[0], *staged[:2], *joins[-5:]])) for n, name in enumerate(marts)}
        for name, (left, right) in inputs.items():
            sink = f"INSERT INTO {{{{ sink('lake', '{name}', strategy: 'replace') }}}}\n" * (name in marts)
            files[f"pipelines/{name}.sql"] = (
                f"{sink}select id, l.v + r.v as v\nfrom {{{{ ref('{left}') }}}} l\njoin {{{{ ref('{right}') }}}} r using (id)"
            )
        joins += own
    return files | {"data/e.csv": "id,v\n1,2\n2,3\n"}
