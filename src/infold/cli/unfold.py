"""`infold unfold`."""

import sys
from typing import Annotated

import typer

from infold.cli.stores import StoreUrl, Tenant
from infold.errors import UnfoldError


def command(
    id: Annotated[str, typer.Argument(metavar="ID", help="The id in a marker.")],
    lines: Annotated[
        str | None, typer.Option(metavar="A-B", help="Only these lines, such as `10-40`, `10-` or `3,10-40`.")
    ] = None,
    query: Annotated[
        str | None,
        typer.Option(metavar="QUERY", help="Words, conditions such as `state:open`, or SQL on the table `rows`."),
    ] = None,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Print the original behind a marker, byte for byte."""
    from infold import markers, phrasing
    from infold.cli.common import write_text
    from infold.library import session

    bare = markers.id_from(id)
    if not bare:
        raise UnfoldError(f"{id!r} is not an id, which is the word after `[infold` in a marker")
    try:
        selected = session.unfolded(bare, lines, query)
    except UnfoldError as error:
        if str(error) == markers.unknown(bare):  # That message is worded for a model, and this one for a person.
            raise UnfoldError(f"{bare} is not in the store: it has expired, or is in another store or tenant") from None
        raise
    write_text(selected.text)
    if query and not selected.text:
        print(f"infold: nothing matches {query!r}", file=sys.stderr)
    if selected.says:
        print(f"infold: {phrasing.plain(selected.says.removeprefix('nothing: '))}", file=sys.stderr)
