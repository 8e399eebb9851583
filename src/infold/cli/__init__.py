"""The `infold` command. Each subcommand is a thin module here with a `command` function that imports lazily."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from infold import __version__
from infold.errors import InfoldError

if TYPE_CHECKING:
    import typer

# In the order that `--help` lists them, under its headings.
COMMANDS: dict[str, tuple[str, ...]] = {
    "Run": ("demo", "wrap", "install", "uninstall", "service", "proxy", "mcp", "statusline"),
    "Fold by hand": ("fold", "unfold", "compact"),
    "Measure": ("stats", "dashboard", "inspect", "replay", "eval", "probe", "conform", "learn"),
    "Look after": ("doctor", "purge"),
}


def _version(asked: bool) -> None:
    import typer

    if asked:
        print(f"infold {__version__}")
        raise typer.Exit


def build(wanted: str = "") -> "typer.Typer":
    """With all commands, unless `wanted` names one: that starts sooner, and a proxy stays smaller."""
    import typer

    from infold.cli import usage

    app = typer.Typer(
        cls=usage.Group,
        context_settings={"help_option_names": ["-h", "--help"]},
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )

    @app.callback()
    def infold(
        version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_version)] = False,
    ) -> None:
        """Lower what an AI agent costs to run, by folding its tool results without breaking the prompt cache."""

    headings = {name: heading for heading, names in COMMANDS.items() for name in names}
    for name in [wanted] if wanted in headings else headings:
        module = import_module(f"infold.cli.{name}")
        kind = getattr(module, "Command", usage.Command)
        app.command(name, cls=kind, rich_help_panel=headings[name])(module.command)
    return app


def main() -> None:
    if sys.argv[1:] == ["statusline"]:  # It runs after every message, and parsing no options would double its time.
        with suppress(InfoldError):  # The usual way, below, reports it.
            import_module("infold.cli.statusline").command()

    import typer

    from infold.cli import usage

    if hasattr(sys.stdout, "reconfigure"):  # Reports quote characters that the terminal's encoding may lack.
        sys.stdout.reconfigure(errors="replace")
    first = sys.argv[1] if sys.argv[1:] else ""
    arguments = None if sys.argv[1:] else ["--help"]  # None has typer read them itself.
    # Windows shells leave wildcards to the program. A prompt or a tool's glob must arrive as it was typed.
    takes_paths = first in ("replay", "learn")
    try:
        sys.exit(build(first)(arguments, prog_name="infold", standalone_mode=False, windows_expand_args=takes_paths))
    except typer.Abort:  # Ctrl+C at a question.
        sys.exit(130)
    except typer.TyperException as error:
        cause = usage.one_line(error)
    except (InfoldError, OSError) as error:
        cause = str(error)
    print(f"infold: {cause}", file=sys.stderr)
    sys.exit(2)
