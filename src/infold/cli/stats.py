"""`infold stats`."""

import sys
import time
from typing import Annotated

from infold.cli.options import Json, count, option, switch
from infold.cli.stores import StoreUrl, Tenant, mention_tenants
from infold.errors import InfoldError


def command(
    days: Annotated[int | None, count("Only the last N days, counting today.")] = None,
    project: Annotated[str | None, option("Only this project.", "NAME")] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, switch("--csv", "Print CSV.")] = False,
    reset_hints: Annotated[bool, switch("--reset-hints", "Forget what unfolds have taught.")] = False,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Show what requests cost, what infold saved, and why the cache missed."""
    from contextlib import closing

    from infold import settings
    from infold.cli.common import console, print_json, write_text
    from infold.engine import feedback
    from infold.measure import stats
    from infold.measure.stats import report as stats_report
    from infold.phrasing import plain
    from infold.store import open_store

    if as_json and as_csv:
        raise InfoldError("give --json or --csv, not both")
    with closing(open_store(settings.load())) as opened:
        mention_tenants(opened)
        if reset_hints:
            feedback.reset(opened, time.time())
            print("Hints are reset. A running proxy follows within a minute; views already sent stay as they are.")
            return
        since = stats.since(days, time.time())
        rows = (row for row in opened.rows(since) if project in (None, row.project))
        report = stats.summarize(rows, feedback.hints(opened, time.time()))
        if project and not report.total.requests and (known := {row.project for row in opened.rows(since)} - {""}):
            names = plain(", ".join(sorted(known)))
            print(f"No request has the project {project!r}. This period's projects are: {names}", file=sys.stderr)
    if as_json:
        print_json(stats_report.as_json(report))
    elif as_csv:
        write_text(stats_report.as_csv(report))
    else:
        stats_report.show(report, console())
