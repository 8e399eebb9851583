"""`infold inspect`."""

from typing import Annotated

import typer

from infold.cli.options import switch
from infold.cli.stores import StoreUrl, Tenant


def command(
    id: Annotated[
        str, typer.Argument(metavar="ID", help="A marker, or the id of a marker, a conversation or a request.")
    ],
    full: Annotated[bool, switch("--full", "Print long texts whole.")] = False,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Show what infold did with a result, a checkpoint, a request or a conversation, and why."""
    from contextlib import closing

    from infold import settings
    from infold.cli.common import console
    from infold.policy import prices
    from infold.serve.dashboard import lookup, terminal
    from infold.store import open_store

    chosen = settings.load()
    with closing(open_store(chosen)) as opened:
        found = lookup.find(opened, id)
        terminal.Printer(opened, prices.chosen(chosen.prices), console(), full).show(found)
