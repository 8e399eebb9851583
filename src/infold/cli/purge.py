"""`infold purge`."""

import sys
from typing import Annotated

import typer

from infold import settings
from infold.cli.options import option, switch
from infold.cli.stores import StoreUrl, Tenant, mention_tenants
from infold.errors import InfoldError
from infold.phrasing import counted

_WARNING = """\
This deletes stored originals and pins. For a conversation that is still in use:
- a running proxy stores them again from its next request; until then, unfolding fails;
- after the proxy restarts, its earlier results go out unfolded, which costs its prompt cache once and, on models that
  bind thinking to its prefix, its earlier thinking;
- markers made by a hook, `infold fold` or `infold compact` can never be unfolded again."""


def command(
    older_than: Annotated[
        float, option("Only what has not been used for this long.", "DAYS", settings.number(float, 0))
    ] = 0,
    everything: Annotated[bool, switch("--all", "Also delete the ledger and feedback.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    tenant: Tenant = None,
    all_tenants: Annotated[bool, switch("--all-tenants", "Every tenant of the store.")] = False,
    store: StoreUrl = None,
) -> None:
    """Delete the stored text of conversations."""
    import math
    import time

    from infold.store import open_store, retention

    if tenant and all_tenants:
        raise InfoldError("give --tenant or --all-tenants, not both")
    opened = open_store(chosen := settings.load())
    print(_WARNING, file=sys.stderr)
    if not yes and not sys.stdin.isatty():
        raise InfoldError("nothing was deleted. Pass --yes to purge without being asked")
    whose = "every tenant of " if all_tenants else f"the tenant {opened.tenant} of " if opened.tenant else ""
    if not yes and not typer.confirm(f"Purge {whose}{opened.database.name}?", err=True):
        raise InfoldError("nothing was deleted")
    before = time.time() - older_than * retention.DAY if older_than else math.inf
    deleted = retention.purge(opened, before, everything, all_tenants)
    too = ", and the ledger and feedback" + " of that age" * bool(older_than) if everything else ""
    print(f"Deleted {counted(deleted['originals'], 'original')} and {counted(deleted['pins'], 'pin')}{too}.")
    if not all_tenants:
        mention_tenants(opened)
    for file in sorted(chosen.home.glob("store.db.corrupt-*")):
        print(f"{file} may hold such text too. infold never deletes a store that it set aside.", file=sys.stderr)
