"""The `infold` command. Each subcommand is a thin module here with a `command` function that imports lazily."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from infold import __version__
from infold.errors import InfoldError

# In the order that `--help` lists them, under its headings.
COMMANDS: dict[str, tuple[str, ...]] = {
    "Run": (
        "demo",
        "wrap",
        "proxy",
        "mcp",
    ),
    "Fold by hand": (
        "fold",
        "unfold",
        "compact",
    ),
    "Measure": ("stats", "dashboard", "inspect", "replay", "probe", "conform", "learn"),
    "Look after": ("doctor", "purge"),
}


def _version(asked: bool) -> None:
    if asked:
        print(f"infold {__version__}")
        raise typer.Exit


def build() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )

    @app.callback()
    def infold(
        version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_version)] = False,
    ) -> None:
        """Lower what an AI agent costs to run, by folding its tool results without breaking the prompt cache."""

    for heading, names in COMMANDS.items():
        for name in names:
            module = import_module(f"infold.cli.{name}")
            settings = getattr(module, "CONTEXT_SETTINGS", None)
            app.command(name, rich_help_panel=heading, context_settings=settings)(module.command)
    return app


def main() -> None:
    try:
        build()(prog_name="infold")
    except InfoldError as error:
        print(f"infold: {error}", file=sys.stderr)
        sys.exit(2)
