"""`infold proxy`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from infold.settings import Settings


def _option(help: str, metavar: str, panel: str | None = None) -> typer.models.OptionInfo:
    """Values stay text here, so that a flag, a variable and the settings file give the same errors."""
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)  # type: ignore[no-any-return]


_UPSTREAMS = "Upstreams"


def command(
    context: typer.Context,
    port: Annotated[str | None, _option("Port on 127.0.0.1; 0 picks a free one. Default: 8377.", "N")] = None,
    mode: Annotated[
        str | None,
        _option("`lossless` never omits; `append` never edits history; `auto`, the default, also ages.", "MODE"),
    ] = None,
    assume_unfold: Annotated[
        bool | None, typer.Option("--assume-unfold", help="The client has the unfold tool but hides its tool list.")
    ] = None,
    exclude_tools: Annotated[str | None, _option("Tools whose results are never folded.", "NAME,...")] = None,
    project: Annotated[str | None, _option("A label for this proxy's rows in the ledger.", "NAME")] = None,
    record_dir: Annotated[
        Path | None,
        typer.Option(
            "--record", metavar="DIR", help="Record requests for `infold probe`. DIR holds conversations in plain text."
        ),
    ] = None,
    holdout: Annotated[str | None, _option("Share of conversations left untouched, to compare with.", "SHARE")] = None,
    keep_warm: Annotated[
        bool | None, typer.Option("--keep-warm", help="Pay to keep Claude's cache alive through pauses. API keys only.")
    ] = None,
    keep_warm_cap: Annotated[str | None, _option("The most to spend on that in 24 hours. Default: 2.", "USD")] = None,
    manage_cache: Annotated[
        bool | None, typer.Option("--manage-cache", help="Set Claude's cache breakpoints, and one hour where it pays.")
    ] = None,
    upstream: Annotated[str | None, _option("Where every API goes. Default: to its vendor.", "URL", _UPSTREAMS)] = None,
    anthropic_upstream: Annotated[str | None, _option("Where Anthropic's API goes.", "URL", _UPSTREAMS)] = None,
    openai_upstream: Annotated[str | None, _option("Where OpenAI's APIs go.", "URL", _UPSTREAMS)] = None,
    gemini_upstream: Annotated[str | None, _option("Where Gemini's API goes.", "URL", _UPSTREAMS)] = None,
) -> None:
    """Run the proxy. Point a client's base URL at it."""
    import asyncio

    from infold import settings
    from infold.cli.common import log_to_stderr

    chosen = settings.load(**context.params)
    log_to_stderr()
    asyncio.run(_serve(chosen))


async def _serve(settings: "Settings") -> None:
    import asyncio
    import signal

    from infold.serve.proxy import running

    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with running(settings) as proxy:
        bases = {"ANTHROPIC_BASE_URL": proxy.url, "OPENAI_BASE_URL": f"{proxy.url}/v1"}
        bases["GOOGLE_GEMINI_BASE_URL"] = proxy.url
        spelling = '$env:{}="{}"' if os.name == "nt" else "export {}={}"
        print(f"infold is listening on {proxy.url} in {settings.mode} mode. In the client's shell:")
        print(*(spelling.format(*base) for base in bases.items()), sep="\n", flush=True)
        await stop.wait()
