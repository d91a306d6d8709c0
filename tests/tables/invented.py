"""The tables of an invented firm, from a fixed seed, as rows that tests can compute over."""

import csv
import datetime
import random
from types import SimpleNamespace

pick = random.Random(7)


def day(first, days):
    return (
        datetime.date.fromisoformat(first) + datetime.timedelta(pick.randrange(days))
    ).isoformat()


CUSTOMERS = ["Alder Mills Ltd", "Birch & Sons", "Cedar Foods", "Cedar Foods North", "Damson Hotels"]
ORDERS = [
    SimpleNamespace(
        order_id=f"SO-{1000 + n}",
        order_date=day("2030-10-01", 365),
        customer=pick.choice(CUSTOMERS),
        region=pick.choice(["North", "South", "East", "West"]),
        product=pick.choice(["Teapot", "Mug", "Dinner plate", "Vase"]),
        quantity=pick.randint(1, 90),
        amount_usd=pick.randint(40, 9000),
        status="late" if n < 137 else pick.choice(["on time", "on time", "cancelled"]),
    )
    for n in range(400)
]
VANS = {"V1": "Kingfisher", "V2": "Kingfisher Two", "V3": "Heron", "V4": "Grey Wagtail"}
TRIPS = [
    SimpleNamespace(
        trip_no=f"T{n}",
        date=day("2031-01-01", 181),
        van=pick.choice([*VANS, "V3"]),
        origin=pick.choice(["Brno", "Linz", "Graz"]),
        destination=pick.choice(["Brno", "Linz", "Graz"]),
        fault_code=pick.choice(["TY", "EN", "BR", "TY"]),
        waiting_minutes=pick.randint(5, 400),
        pallets=pick.randint(0, 12),
    )
    for n in range(150)
]
TICKETS = [
    SimpleNamespace(
        TicketID=n + 1,
        Opened=(opened := day("2031-01-01", 120)),
        Closed=day(opened, 40) if n % 4 else "",
        Assignee=pick.choice(["Ines Moravec", "Tomas Lind", "Ada Lind"]),
        Priority=pick.choice(["High", "Medium", "Low"]),
        Escalated=pick.choice(["yes", "no", "no"]),
        Rating=pick.randint(1, 5),
    )
    for n in range(90)
]
FIRST_NAMES = ["Ola", "Petr", "Uma", "Rune", "Edda", "Milo"]
SURNAMES = ["Kral", "Vik", "Dahl", "Roth", "Sand", "Berg"]
STAFF = [
    SimpleNamespace(
        employee_id=f"{n:04}",
        name=f"{FIRST_NAMES[n // 6]} {SURNAMES[n % 6]}",
        department=pick.choice(["IT", "Sales", "Glazing"]),
        grade=pick.choice("ABC"),
        joined=pick.randint(2010, 2030),
        salary=30_000 + pick.randrange(50_000),
    )
    for n in range(36)
]
STOCK = [
    SimpleNamespace(
        单号=f"RK{n}",
        日期=day("2031-01-01", 90),
        仓库=pick.choice(["青禾", "白石", "临江"]),
        金额=pick.randint(100, 900),
    )
    for n in range(50)
]

HANDBOOK = """# Transport handbook (invented)

## Vans

| Code | Name |
|---|---|
{vans}

## Faults

| Code | Meaning |
|---|---|
| TY | Tyre puncture |
| EN | Engine |
| BR | Brakes |

The trips export lists routine journeys only.
"""


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, vars(rows[0]))
        writer.writeheader()
        writer.writerows(map(vars, rows))


def write_all(folder):
    tables = {
        "orders": ORDERS,
        "trips_2031": TRIPS,
        "tickets": TICKETS,
        "staff": STAFF,
        "入库单": STOCK,
    }
    for name, rows in tables.items():
        write_csv(folder / f"{name}.csv", rows)
    vans = "\n".join(f"| {code} | {name} |" for code, name in VANS.items())
    (folder / "handbook.md").write_text(HANDBOOK.format(vans=vans))
