"""`infold stats`."""

import json
import time
from typing import Annotated

import typer

from infold.cli.stores import StoreUrl, Tenant, mention_tenants
from infold.errors import InfoldError


def command(
    days: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only the last N days, counting today.")] = None,
    project: Annotated[str | None, typer.Option(help="Only this project.", metavar="NAME")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    reset_hints: Annotated[bool, typer.Option("--reset-hints", help="Forget what unfolds have taught.")] = False,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Show what requests cost, what infold saved, and why the cache missed."""
    from contextlib import closing

    from infold import settings
    from infold.cli.common import console, write_text
    from infold.engine import feedback
    from infold.measure import stats, stats_report
    from infold.store import open_store

    if as_json and as_csv:
        raise InfoldError("Give --json or --csv, not both")
    with closing(open_store(settings.load())) as opened:
        mention_tenants(opened)
        if reset_hints:
            feedback.reset(opened, time.time())
            print("Hints are reset. A running proxy follows within a minute; views already sent stay as they are.")
            return
        rows = (row for row in opened.rows(stats.since(days, time.time())) if project in (None, row.project))
        report = stats.summarize(rows, feedback.hints(opened, time.time()))
    if as_json:
        print(json.dumps(stats_report.as_json(report), indent=2))
    elif as_csv:
        write_text(stats_report.as_csv(report))
    else:
        stats_report.show(report, console())
