"""`infold purge`."""

import sys
from typing import Annotated

import typer

_WARNING = """\
This deletes stored originals and pins. For a conversation that is still in use:
- a running proxy stores them again from its next request; until then, unfolding fails;
- after the proxy restarts, its earlier results go out unfolded, which costs its prompt cache once and, on models that
  bind thinking to its prefix, its earlier thinking;
- markers made by a hook, `infold fold` or `infold compact` can never be unfolded again."""


def command(
    older_than: Annotated[
        float, typer.Option(metavar="DAYS", min=0, help="Only what has not been used for this long.")
    ] = 0,
    everything: Annotated[bool, typer.Option("--all", help="Also delete the ledger and feedback.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete the stored text of conversations."""
    import math
    import time

    from infold import settings
    from infold.errors import InfoldError
    from infold.store import open_store, retention

    store = open_store(settings.load())
    print(_WARNING, file=sys.stderr)
    if not yes and not sys.stdin.isatty():
        raise InfoldError("nothing was deleted. Pass --yes to purge without being asked")
    if yes or typer.confirm(f"Purge {store.database.name}?", err=True, abort=True):
        deleted = retention.purge(
            store, time.time() - older_than * retention.DAY if older_than else math.inf, everything
        )
        print(f"Deleted {deleted['originals']:,} originals and {deleted['pins']:,} pins.")
