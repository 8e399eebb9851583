"""How options are declared, and those that commands share. A parameter has the name of the setting that it gives.

A setting's value stays text here, so that a flag, a variable and the settings file give the same errors.
"""

import math
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from infold import settings
from infold.settings import Parser, Settings


def option(
    help: str, metavar: str, parse: Parser = str, *, name: str | None = None, panel: str | None = None, **more: Any
) -> Any:
    def checked(value: Any) -> Any:
        if not str(value).strip():  # An unset shell variable must not quietly mean another upstream, tenant or folder.
            raise typer.BadParameter("it is empty")
        try:
            return parse(value)
        except ValueError as error:
            raise typer.BadParameter(f"{error}, not {value!r}") from None

    names = [name] if name else []
    return typer.Option(*names, help=help, metavar=metavar, parser=checked, rich_help_panel=panel, **more)


def count(help: str, metavar: str = "N", low: int = 1, high: float = math.inf, *, panel: str | None = None) -> Any:
    return option(help, metavar, settings.number(int, low, high), panel=panel)


def choice(help: str, metavar: str, words: tuple[str, ...], *, panel: str | None = None) -> Any:
    return option(help, metavar, settings.one_of(*words), panel=panel, autocompletion=lambda: words)


def switch(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def idle_flags(given: Container[str], chosen: Settings) -> Iterator[str]:
    """A warning for each flag that was given without the one that it needs."""
    if "context_budget" in given and chosen.mode != "checkpoint":
        yield f"--context-budget makes no checkpoints in {chosen.mode} mode. Use --mode checkpoint"
    if "keep_warm_cap" in given and not chosen.keep_warm:
        yield "--keep-warm-cap does nothing without --keep-warm"


Json = Annotated[bool, switch("--json", "Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Mode = Annotated[
    str | None,
    choice(
        "`lossless` never omits; `append` never edits history; `auto`, the default, also ages; "
        "`checkpoint` also replaces old history with a record.",
        "MODE",
        get_args(settings.Mode),
    ),
]
AgentMode = Annotated[
    str | None,
    choice(
        "`checkpoint`, the default, replaces old history with a record; `auto` only ages it; `append` never edits it; "
        "`lossless` never omits.",
        "MODE",
        get_args(settings.Mode),
    ),
]
ContextBudget = Annotated[
    str | None, option("In checkpoint mode: the size of a request from which a checkpoint is made.", "TOKENS")
]
ExcludeTools = Annotated[list[str] | None, option("Tools whose results are never folded: names or globs.", "NAME,...")]
RecordDir = Annotated[
    Path | None,
    option("Record requests for `infold probe`. DIR holds conversations in plain text.", "DIR", Path, name="--record"),
]
Holdout = Annotated[str | None, option("Share of conversations, 0 to 1, left untouched to compare with.", "SHARE")]
KeepWarm = Annotated[bool | None, switch("--keep-warm", "Pay to keep the cache alive through pauses. API keys only.")]
KeepWarmCap = Annotated[
    str | None, option(f"The most to spend on that in 24 hours. Default: {Settings.keep_warm_cap:g}.", "USD")
]
ManageCache = Annotated[
    bool | None, switch("--manage-cache", "Set Claude's cache breakpoints, and one hour where it pays.")
]
