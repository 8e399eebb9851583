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


_UPSTREAMS, _TEAM = "Upstreams", "For a team"


def command(
    context: typer.Context,
    port: Annotated[str | None, _option("Port to listen on; 0 picks a free one. Default: 8377.", "N")] = None,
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
    host: Annotated[
        str | None, _option("Default: 127.0.0.1. Beyond loopback, INFOLD_TOKENS must be set.", "ADDRESS", _TEAM)
    ] = None,
    store: Annotated[
        str | None, _option("A postgresql:// URL. INFOLD_STORE keeps it off the command line.", "URL", _TEAM)
    ] = None,
    log_format: Annotated[str | None, _option("`text`, or `json`, which logs each call too.", "FORMAT", _TEAM)] = None,
    drain_seconds: Annotated[
        str | None, _option("How long requests may go on after SIGTERM. Default: 25.", "N", _TEAM)
    ] = None,
) -> None:
    """Run the proxy. Point a client's base URL at it."""
    import asyncio

    from infold import settings
    from infold.serve import logs

    chosen = settings.load(**context.params)
    logs.to_stderr(as_json=chosen.log_format == "json")
    asyncio.run(_serve(chosen))


async def _serve(settings: "Settings") -> None:
    import asyncio
    import signal

    from infold.serve import process
    from infold.serve.proxy import running

    process.tune()
    signals, loop = asyncio.Queue[int](), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: loop.call_soon_threadsafe(signals.put_nowait, number))
    async with running(settings) as proxy:
        print(_greeting(settings, proxy.url, proxy.dashboard.link(proxy.url)), flush=True)
        if await signals.get() == signal.SIGTERM:
            ends = [asyncio.create_task(proxy.drain(settings.drain_seconds)), asyncio.create_task(signals.get())]
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)  # A second signal ends the wait.
            for end in ends:
                end.cancel()


def _greeting(settings: "Settings", url: str, dashboard: str) -> str:
    import time

    from infold.serve import logs

    listening = f"infold is listening on {url} in {settings.mode} mode"
    if settings.log_format == "json":  # Without the dashboard's link, whose key must stay out of logs.
        return logs.json_line(time.time(), "info", listening, host=settings.host)
    url += "/t/TOKEN" if settings.tokens else ""
    bases = {"ANTHROPIC_BASE_URL": url, "OPENAI_BASE_URL": f"{url}/v1", "GOOGLE_GEMINI_BASE_URL": url}
    spelling = '$env:{}="{}"' if os.name == "nt" else "export {}={}"
    exports = (spelling.format(*base) for base in bases.items())
    return "\n".join([f"{listening}. In the client's shell:", *exports, f"Dashboard: {dashboard}"])
