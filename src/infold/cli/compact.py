"""`infold compact`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from infold.cli.options import count
from infold.errors import InfoldError


def command(
    budget: Annotated[int, count("The most that the messages may take.", "TOKENS")],
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help='JSON with a list under "messages". Default: standard input.')
    ] = None,
) -> None:
    """Shrink a conversation to a budget, with no model. The user's words stay, and the rest can be unfolded."""
    import json

    from infold.cli.common import read_bytes, write_text
    from infold.library.compacting import stored

    source = "standard input" if file is None or str(file) == "-" else file
    try:
        given = json.loads(read_bytes(file))
    except (ValueError, RecursionError) as error:
        raise InfoldError(f"{source} is not JSON: {error}. Expected one list of messages, not a transcript") from None
    if not isinstance(given, list) and not (isinstance(given, dict) and "messages" in given):
        raise InfoldError(f'{source} must hold a list of messages, or an object with one under "messages"')
    result = stored(given if isinstance(given, list) else given["messages"], budget)
    shorter = result.messages if isinstance(given, list) else {**given, "messages": result.messages}
    # A lone surrogate can only be in a string, where its backslash escape is also JSON's.
    write_text(json.dumps(shorter, ensure_ascii=False, indent=1).encode(errors="backslashreplace").decode() + "\n")
    if result.hidden:
        print(
            f"infold: the user's words alone exceed the budget, so {result.hidden} of their statements are behind "
            "the first marker, which gives the lines to unfold",
            file=sys.stderr,
        )
