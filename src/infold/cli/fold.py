"""`infold fold`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from infold.cli.options import switch


def command(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="The output to fold. Default: standard input.")
    ] = None,
    lossless: Annotated[bool, switch("--lossless", "Omit nothing.")] = False,
    request: Annotated[str, typer.Option(metavar="WORDS", help="What to keep in view.")] = "",
    explain: Annotated[
        bool, switch("--explain", "Say on standard error which folder took each section, and why.")
    ] = False,
) -> None:
    """Print the view of a tool's output. `infold unfold` gets back what it omits."""
    from infold import library, tokens
    from infold.cli.common import log_to_stderr, read_text, write_text

    log_to_stderr()
    original = read_text(file)
    folded = library.engine().fold_result(original, can_unfold=not lossless, words=request)
    write_text(folded.text)
    if explain:
        outcome = f"{tokens.count(original):,} tokens to {tokens.count(folded.text):,}; {folded.reason}"
        print("" if folded.text.endswith("\n") else "\n", end="", file=sys.stderr)
        print(*folded.notes, outcome, sep="\n", file=sys.stderr)
