"""The options by which a command names a shared store, and one tenant of it."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from infold import settings
from infold.cli.options import option

if TYPE_CHECKING:
    from infold.store import Store


def _in_force(param: typer.CallbackParam, value: str | None) -> str | None:
    """Through the environment, so that the library's own engine follows too."""
    if value is not None and param.name:
        settings.load(**{param.name: value})
        os.environ[f"INFOLD_{param.name.upper()}"] = value
    return value


# For parameters named `store` and `tenant`. After them, `settings.load()` has their values.
StoreUrl = Annotated[str | None, option("A shared postgresql:// store.", "URL", callback=_in_force)]
Tenant = Annotated[str | None, option("Whose data: the name that an access token has.", "NAME", callback=_in_force)]


def mention_tenants(store: "Store") -> None:
    """For a user who has named no tenant in a store that has some, or has named one that it lacks."""
    from infold.store import retention

    tenants = sorted(retention.tenants(store) - {""})
    if store.tenant in tenants:
        return
    if store.tenant:
        print(f"This store holds nothing of the tenant {store.tenant!r}.", file=sys.stderr)
    if tenants:
        print(f"This store also holds tenants, which --tenant names: {', '.join(tenants)}", file=sys.stderr)
