"""`infold demo`."""

import typer

_BEFORE, _AFTER = 4, 20  # Lines shown.


def command() -> None:
    """See the real proxy fold real tool output. Needs no key and no network."""
    import asyncio
    import os

    from rich.text import Text

    from infold import tokens
    from infold.cli import common
    from infold.serve import demo

    os.environ.update(no_proxy="*")  # A company's proxy cannot reach the stand-in.
    console = common.console()
    console.soft_wrap = True

    def show(label: str, text: str, most: int) -> None:
        lines = text.rstrip().splitlines()
        console.print(label, style="bold")
        for line in lines[:most]:
            style = "cyan" if line.startswith("[infold") else ""
            console.print(Text(f"  {line}", style))
        if len(lines) > most:
            console.print(f"  ({len(lines) - most:,} more lines)", style="dim")

    outcome = asyncio.run(demo.run())
    for step in outcome.steps:
        console.rule(Text(step.title), align="left")
        show(f"Before: {tokens.count(step.original):,} tokens", step.original, _BEFORE)
        if step.view == step.original:
            console.print("After: unchanged", style="bold")
        else:
            show(f"After: {tokens.count(step.view):,} tokens, as the provider received them", step.view, _AFTER)
    console.rule("The model wants something that is folded away", align="left")
    show('unfold(id="{id}", query="{query}")'.format(**outcome.unfold_call), outcome.unfolded, _AFTER)
    console.rule(characters="-" if console.options.ascii_only else "─")
    checks = {
        "Earlier results went out byte for byte on every call, so the cache holds": outcome.history_kept,
        "Every original unfolds byte for byte": outcome.originals_kept,
    }
    for claim, holds in checks.items():
        console.print(f"{claim}: {'yes' if holds else 'NO'}")
    console.print("Next: `infold replay` shows what it would have saved you, and `infold wrap claude` runs your agent.")
    raise typer.Exit(0 if all(checks.values()) else 1)
