"""`infold stats`."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated

from infold.cli.options import Json, count, option, switch
from infold.cli.stores import StoreUrl, Tenant, mention_tenants
from infold.errors import InfoldError
from infold.phrasing import plain

if TYPE_CHECKING:
    from infold.policy.ledger import Row

_MOST_NAMES = 50


def command(
    days: Annotated[int | None, count("Only the last N days, counting today.")] = None,
    project: Annotated[str | None, option("Only this project.", "NAME")] = None,
    user: Annotated[str | None, option("Only requests that carry this user id.", "ID")] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, switch("--csv", "Print CSV.")] = False,
    reset_hints: Annotated[
        bool, switch("--reset-hints", "Forget which tools' results the model tends to unfold.")
    ] = False,
    tenant: Tenant = None,
    all_tenants: Annotated[bool, switch("--all-tenants", "One report over every tenant of the store.")] = False,
    store: StoreUrl = None,
) -> None:
    """Show what requests cost, where the bill goes, and what infold saved."""
    from contextlib import closing
    from dataclasses import replace

    from infold import settings
    from infold.cli.common import console, print_json, write_text
    from infold.engine import feedback
    from infold.measure import stats
    from infold.measure.stats import exports
    from infold.measure.stats.report import show
    from infold.policy import prices
    from infold.store import open_store, retention

    if as_json and as_csv:
        raise InfoldError("give --json or --csv, not both")
    if all_tenants and (tenant or reset_hints):
        raise InfoldError(f"give {'--tenant' if tenant else '--reset-hints'} or --all-tenants, not both")
    chosen, now = settings.load(), time.time()
    with closing(open_store(chosen)) as opened:
        if not all_tenants:
            mention_tenants(opened)
        if reset_hints:
            feedback.reset(opened, now)
            print("Hints are reset. A running proxy follows within a minute; views already sent stay as they are.")
            return
        since, price_of = stats.since(days, now), prices.chosen(chosen.prices)
        wanted = _Filter({"project": project, "user": user})
        if all_tenants:
            stores = {name: replace(opened, tenant=name) for name in sorted(retention.tenants(opened))}
            report = stats.summarize_tenants(
                {name: wanted(each.rows(since)) for name, each in stores.items()}, price_of
            )
        else:
            report = stats.summarize(wanted(opened.rows(since)), feedback.hints(opened, now), price_of)
    report.period = stats.period_name(days, now)
    wanted.mention_what_exists()
    if as_json:
        print_json(exports.as_json(report))
    elif as_csv:
        write_text(exports.as_csv(report))
    else:
        show(report, console())


class _Filter:
    """Keeps the rows that have the labels asked for, and notes the labels that it sees."""

    def __init__(self, labels: dict[str, str | None]) -> None:
        self._wanted = {label: value for label, value in labels.items() if value is not None}
        self._seen: dict[str, set[str]] = {label: set() for label in self._wanted}

    def __call__(self, rows: Iterable["Row"]) -> Iterator["Row"]:
        for row in rows:
            for label, seen in self._seen.items():
                seen.add(getattr(row, label))
            if all(getattr(row, label) == value for label, value in self._wanted.items()):
                yield row

    def mention_what_exists(self) -> None:
        for label, value in self._wanted.items():
            known = sorted(self._seen[label] - {""})
            if known and value not in known:
                names = plain(", ".join(known[:_MOST_NAMES]))
                print(f"No request has the {label} {value!r}. This period's {label}s are: {names}", file=sys.stderr)
