"""Options that commands share. A parameter has the name of the setting that it gives.

A setting's value stays text here, so that a flag, a variable and the settings file give the same errors.
"""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(help: str, metavar: str, panel: str | None = None, min: int | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel, min=min, show_default=False)


Mode = Annotated[
    str | None, option("`lossless` never omits; `append` never edits history; `auto`, the default, also ages.", "MODE")
]
ExcludeTools = Annotated[str | None, option("Tools whose results are never folded.", "NAME,...")]
RecordDir = Annotated[
    Path | None,
    typer.Option(
        "--record", metavar="DIR", help="Record requests for `infold probe`. DIR holds conversations in plain text."
    ),
]
Holdout = Annotated[str | None, option("Share of conversations, 0 to 1, left untouched to compare with.", "SHARE")]
KeepWarm = Annotated[
    bool | None, typer.Option("--keep-warm", help="Pay to keep Claude's cache alive through pauses. API keys only.")
]
KeepWarmCap = Annotated[str | None, option("The most to spend on that in 24 hours. Default: 2.", "USD")]
ManageCache = Annotated[
    bool | None, typer.Option("--manage-cache", help="Set Claude's cache breakpoints, and one hour where it pays.")
]
