"""The world around examples/bakery: its tills, CRM and courier, and what the job should make of them."""

import json
import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import parse_qsl, urlsplit

TOKEN = "courier-token"
SEGMENTS = ["Household", "Café", "Office; large"]
PAGE = 4


class Bakery:
    """Keeps every fact in plain dictionaries, and copies it to the tills' database and the CRM's file."""

    def __init__(self, tills, export, first_day):
        self.tills, self.export, self.day = tills, export, first_day - timedelta(days=1)
        self.random = random.Random(1)
        self.orders, self.deliveries, self.customers = {}, {}, {}
        self.courier_is_down = False
        self.on_request = lambda: None

    def at(self, hour, minute=0):
        return datetime(self.day.year, self.day.month, self.day.day, hour, minute, tzinfo=UTC)

    def money(self, most):
        return Decimal(self.random.randint(100, most * 100)).scaleb(-2)

    def save(self, order):
        self.orders[order["id"]] = order
        names = ", ".join(order)
        values = ", ".join(f"%({name})s" for name in order)
        upsert = f"insert into orders ({names}) values ({values}) on conflict (id) do update set ({names}) = ({values})"
        self.tills.execute(upsert, order)

    def sell(self, when, **more):
        order = {
            "id": len(self.orders) + 1,
            "shop_id": self.random.randint(1, 3),
            "customer_id": self.random.choice([None, *self.customers]),
            "status": "paid",
            "amount": self.money(60),
            "placed_at": when,
            "updated_at": when,
        }
        self.save(order | more)
        return order["id"]

    def deliver(self, order_id, when):
        self.deliveries[order_id] = {"order_id": order_id, "fee": self.money(6), "updated_at": when}

    def trade(self, **more):
        """A day: a new customer, a changed one, sales, deliveries, a refund and a corrected fee."""
        self.day += timedelta(days=1)
        for number in (f"{len(self.customers) + 1:05}", self.random.choice(["00001", *self.customers])):
            self.customers[number] = (self.random.choice(SEGMENTS), self.day, self.money(2000))
        for hour in range(6, 21):
            order_id = self.sell(self.at(hour, self.random.randint(0, 59)), **more)
            if hour % 2 == 0:
                self.deliver(order_id, self.at(hour + 1))
        self.save(self.random.choice([*self.orders.values()]) | {"status": "refunded", "updated_at": self.at(22)})
        self.deliver(self.random.choice([*self.deliveries]), self.at(22))
        self.export_customers()

    def export_customers(self, *more):
        """As a German spreadsheet saves it, with a title and an empty last row."""
        lines = ["Customer export;;;", ";;;", "Customer No;Segment;Changed On;Credit Limit"]
        for number, (segment, day, limit) in self.customers.items():
            cell = f'"{segment}"' if ";" in segment else segment
            lines.append(f"{number};{cell};{day:%d.%m.%Y};{f'{limit:,}'.translate(str.maketrans(',.', '.,'))}")
        self.export.write_text("\n".join([*lines, *more, ";;;", ""]), encoding="utf-8-sig", newline="\r\n")

    def daily_sales(self):
        """Orders, revenue and delivery fees by day, shop and segment."""
        totals = defaultdict(lambda: (0, 0, 0))
        for order in self.orders.values():
            if order["status"] == "paid":
                segment = self.customers[order["customer_id"]][0] if order["customer_id"] else "Walk-in"
                fee = self.deliveries.get(order["id"], {"fee": 0})["fee"]
                key = (order["placed_at"].date(), order["shop_id"], segment)
                count, revenue, fees = totals[key]
                totals[key] = (count + 1, revenue + order["amount"], fees + fee)
        return sorted((*key, *values) for key, values in totals.items())

    def page(self, query):
        since = datetime.fromisoformat(query.get("updated_after", "2000-01-01T00:00:00Z"))
        after = int(query.get("after", 0))
        rows = [row for key, row in sorted(self.deliveries.items()) if key > after and row["updated_at"] > since]
        data = [row | {"fee": float(row["fee"]), "updated_at": row["updated_at"].isoformat()} for row in rows[:PAGE]]
        return {"data": data, "next": data[-1]["order_id"] if len(rows) > PAGE else None}

    def answer(self, request):
        self.on_request()
        if self.courier_is_down or request.headers["Authorization"] != f"Bearer {TOKEN}":
            request.reply(503 if self.courier_is_down else 401)
        else:
            request.reply(200, body=json.dumps(self.page(dict(parse_qsl(urlsplit(request.path).query)))).encode())
