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
        str | None, typer.Option(metavar="WORDS", help="Only what matches: words, or field:value.")
    ] = None,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Print the original behind a marker, byte for byte."""
    from infold import library, markers
    from infold.cli.common import write_text

    if not (bare := markers.id_from(id)):
        raise UnfoldError(f"{id!r} is not an id, which is the word after `[infold` in a marker")
    try:
        text = library.unfold(bare, lines, query)
    except UnfoldError as error:
        if str(error) == markers.unknown(bare):  # That is worded for a model.
            raise UnfoldError(f"{bare} is not in the store: it has expired, or is in another store or tenant") from None
        raise
    write_text(text)
    if query and not text:
        print(f"infold: nothing matches {query!r}", file=sys.stderr)
