"""Tasks over an API's records, of which a view may show only some."""

import json
import random

from infold.measure.trials.starter.scene import ANSWER, NOUNS, PYTHON, Recipe, Scene, answer_is, code_word, printer

_PAGES, _PAGE_SIZE = 3, 110


def _counts_over_an_api(rng: random.Random) -> Scene:
    orders = [
        {
            "id": f"ord_{code_word(rng)}",
            "item": rng.choice(NOUNS),
            "region": rng.choice(["eu", "us", "apac"]),
            "status": rng.choices(["paid", "shipped", "refunded"], [9, 9, 2])[0],
            "cents": rng.randrange(500, 9000),
        }
        for _ in range(_PAGES * _PAGE_SIZE)
    ]
    pages = {}
    for page in range(1, _PAGES + 1):
        shown = orders[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
        pages[f"orders {page}"] = json.dumps({"page": page, "pages": _PAGES, "orders": shown}, indent=1)
    wanted = [order for order in orders if (order["region"], order["status"]) == ("eu", "refunded")]
    total = sum(int(str(order["cents"])) for order in wanted)
    return Scene(printer("api", "A client of the shop's API.", pages), answer_is(str(len(wanted)), str(total)))


def _one_record_of_many(rng: random.Random) -> Scene:
    """Neither of the two values that single the record out is rare by itself."""
    hosts = []
    for _ in range(150):
        zone, backups = rng.choice([("production", True), ("production", True), ("staging", True), ("staging", False)])
        name = f"db-{code_word(rng)}"
        hosts.append({"name": name, "zone": zone, "disk_gb": rng.randrange(50, 900), "options": {"backups": backups}})
    exposed = hosts[rng.randrange(40, 110)]
    exposed |= {"zone": "production", "options": {"backups": False}}
    files = printer("api", "A client of the cloud's API.", {"databases": json.dumps(hosts, indent=1)})
    return Scene(files, answer_is(str(exposed["name"])))


RECIPES = (
    Recipe(
        "counts-over-an-api",
        (
            f"`{PYTHON} api.py orders 1` prints the first page of our orders. Over all pages, how many orders in the "
            f"region eu were refunded, and how many cents do they come to? Write just the two numbers to {ANSWER}.",
        ),
        _counts_over_an_api,
    ),
    Recipe(
        "one-record-of-many",
        (
            f"Look at what `{PYTHON} api.py databases` prints. Which database would worry you most, if its disk "
            f"failed tonight? Write its name, and nothing else, to {ANSWER}.",
        ),
        _one_record_of_many,
    ),
)
