"""`infold unfold`."""

from typing import Annotated

import typer

from infold.cli.stores import StoreUrl, Tenant


def command(
    id: Annotated[str, typer.Argument(metavar="ID", help="The id in a marker.")],
    lines: Annotated[str | None, typer.Option(metavar="A-B", help="Only these lines.")] = None,
    query: Annotated[
        str | None, typer.Option(metavar="WORDS", help="Only what matches: words, or field:value.")
    ] = None,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Print the original behind a marker, byte for byte."""
    from infold import library
    from infold.cli.common import write_text

    write_text(library.unfold(id, lines, query))
