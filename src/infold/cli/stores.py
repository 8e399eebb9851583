"""The options by which a command names a shared store, and one tenant of it."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from infold.store import Store


def _in_force(option: typer.CallbackParam, value: str | None) -> str | None:
    """Through the environment, so that the library's own engine follows too."""
    from infold import settings

    if value is not None and option.name:
        if not value.strip():  # An unset shell variable must not quietly mean another tenant or store.
            raise typer.BadParameter("it is empty")
        settings.load(**{option.name: value})
        os.environ[f"INFOLD_{option.name.upper()}"] = value
    return value


# For parameters named `store` and `tenant`. After them, `settings.load()` has their values.
StoreUrl = Annotated[str | None, typer.Option(metavar="URL", help="A shared postgresql:// store.", callback=_in_force)]
Tenant = Annotated[str | None, typer.Option(metavar="NAME", help="The name of an access token.", callback=_in_force)]


def mention_tenants(store: "Store") -> None:
    """For a user who has named no tenant, in a store that has some."""
    from infold.store import retention

    if not store.tenant and (others := sorted(retention.tenants(store) - {""})):
        print(f"This store also holds tenants, which --tenant names: {', '.join(others)}", file=sys.stderr)
