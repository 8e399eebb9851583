"""Shared by the tests of the folders for structured content."""

from infold import markers
from infold.folders import renderer, router
from infold.folders.protocol import Allowance, Context, Declined, Hint, Section
from infold.wire.model import Call

FOLDERS = router.built_in()


def context_of(text, request="", command="./step.sh", *, omit=True, hint=None):
    call = Call("call_1", "Bash", {"command": command})
    return Context(markers.id_of(text), call, request, False, Allowance() if omit else None, lambda _: hint or Hint())


def fold(text, *args, **kwargs):
    """What the model would see, by way of the router and all its checks."""
    return router.fold(text, context_of(text, *args, **kwargs), [], FOLDERS)


def views(folder, text, *, omit=True):
    """Every view that one folder offers."""
    section = Section(text, context_of(text, omit=omit), may_omit=omit)
    try:
        return [renderer.render(layout, section) for layout in folder.fold(section)]
    except Declined:
        return []


def orders(pick, count):
    return [
        {
            "id": f"{pick.getrandbits(48):012x}",
            "city": pick.choice(["Oslo", "Lima", "Pune", "Kyiv"]),
            "status": pick.choice(["paid", "sent"]),
            "total": round(pick.uniform(10, 900), 2),
            "note": f"order {pick.randrange(10**5)} left the depot",
        }
        for _ in range(count)
    ]


ODDITIES = [
    {"status": "on-hold"},
    {"status": "error"},
    {"total": 98765.25},
    {"total": -3.25},
    {"total": "n/a"},
    {"note": "the parcel weighs nothing"},
    {"note": "包裹在途中丢失"},
    {"id": "LEGACY/7"},
]
