"""`infold inspect`."""

from typing import Annotated

import typer

from infold.cli.options import switch
from infold.cli.stores import StoreUrl, Tenant


def command(
    id: Annotated[str, typer.Argument(metavar="ID", help="The id in a marker, or a conversation's or a request's.")],
    full: Annotated[bool, switch("--full", "Print long texts whole.")] = False,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Show what infold did with a result, a request or a conversation, and why."""
    from contextlib import closing

    from infold import settings
    from infold.cli.common import console
    from infold.serve.dashboard import lookup, terminal
    from infold.store import open_store

    with closing(open_store(settings.load())) as opened:
        found = lookup.find(opened, id)
    terminal.show(found, console(), full)
