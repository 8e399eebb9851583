"""`infold purge`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from infold import settings
from infold.cli.options import Yes, option, switch
from infold.cli.stores import StoreUrl, Tenant, mention_tenants
from infold.errors import InfoldError
from infold.phrasing import counted

if TYPE_CHECKING:
    from infold.store import Store

_WARNING = """\
This deletes stored originals (the whole text behind each marker) and pins (the views that were sent in their place).
For a conversation that is still in use:
- a running proxy stores them again from its next request; until then, unfolding fails;
- after the proxy restarts, its earlier results go out unfolded, which costs its prompt cache once and, on models that
  sign their thinking, drops its earlier thinking;
- markers made by a hook, `infold fold` or `infold compact` can never be unfolded again."""
_ABOUT_TRIALS = "It also deletes the results of {trials} in {folder}. `infold eval` would pay for those runs again."


def command(
    older_than: Annotated[
        float, option("Only what has not been used for this long.", "DAYS", settings.number(float, 0))
    ] = 0,
    everything: Annotated[
        bool, switch("--all", "Also delete the figures of `infold stats`, and what unfolds have taught.")
    ] = False,
    yes: Yes = False,
    tenant: Tenant = None,
    all_tenants: Annotated[bool, switch("--all-tenants", "Every tenant of the store.")] = False,
    store: StoreUrl = None,
) -> None:
    """Delete the stored text of conversations, and the results of trials."""
    import math
    import time
    from contextlib import closing

    from infold.cli.common import require_consent
    from infold.measure.trials import results
    from infold.store import open_store, retention

    if tenant and all_tenants:
        raise InfoldError("give --tenant or --all-tenants, not both")
    chosen = settings.load()
    before = time.time() - older_than * retention.DAY if older_than else math.inf
    # Trials are this user's own, so a purge of some tenant's or some other store's text is not about them.
    trials = [] if tenant or store else results.unused_since(chosen.home, before)
    with closing(open_store(chosen)) as opened:
        print(_WARNING, file=sys.stderr)
        if trials:
            folder = results.folder_in(chosen.home)
            print(_ABOUT_TRIALS.format(trials=counted(len(trials), "trial"), folder=folder), file=sys.stderr)
        if not all_tenants:
            mention_tenants(opened)
        if not yes:
            require_consent(f"Purge {_whose(opened, all_tenants)}?", to="purge", otherwise="nothing was deleted")
        deleted = retention.purge(opened, before, everything, all_tenants)
        print(_summary(deleted, everything, older_than))
    _delete_trials(trials)
    for file in sorted(chosen.home.glob("store.db.corrupt-*")):
        print(f"{file} may hold such text too. infold never deletes a store that it set aside.", file=sys.stderr)


def _whose(store: "Store", all_tenants: bool) -> str:
    if all_tenants:
        return f"every tenant of {store.database.name}"
    if store.tenant:
        return f"the tenant {store.tenant} of {store.database.name}"
    return store.database.name


def _summary(deleted: dict[str, int], everything: bool, older_than: float) -> str:
    summary = f"Deleted {counted(deleted['originals'], 'original')} and {counted(deleted['pins'], 'pin')}"
    if everything:
        summary += ", and the ledger and feedback"
    if everything and older_than:
        summary += " of that age"
    return f"{summary}."


def _delete_trials(folders: list[Path]) -> None:
    from infold.measure.trials import results

    deleted = 0
    for folder in folders:
        if results.delete(folder):
            deleted += 1
        else:
            print(f"{folder} stays, since `infold eval` is at work in it.", file=sys.stderr)
    if deleted:
        print(f"Deleted the results of {counted(deleted, 'trial')}.")
