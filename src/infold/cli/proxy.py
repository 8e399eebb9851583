"""`infold proxy`."""

import os
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from infold.cli import options
from infold.cli.options import choice, option, switch
from infold.settings import LogFormat, Settings, load

if TYPE_CHECKING:
    import asyncio

    from infold.serve.proxy import Proxy

_UPSTREAMS, _TEAM = "Upstreams", "For a team"
_CLOSING_SECONDS = 2  # After the drain, for the ledger's last rows.


def command(
    context: typer.Context,
    port: Annotated[
        str | None, option(f"Port to listen on; 0 picks a free one. Default: {Settings.port}.", "N")
    ] = None,
    mode: options.Mode = None,
    context_budget: options.ContextBudget = None,
    assume_unfold: Annotated[
        bool | None, switch("--assume-unfold", "The client has the unfold tool but hides its tool list.")
    ] = None,
    exclude_tools: options.ExcludeTools = None,
    project: Annotated[
        str | None, option("A label in the ledger. Default: the folder that the agent states.", "NAME")
    ] = None,
    record_dir: options.RecordDir = None,
    holdout: options.Holdout = None,
    keep_warm: options.KeepWarm = None,
    keep_warm_cap: options.KeepWarmCap = None,
    manage_cache: options.ManageCache = None,
    full: Annotated[
        bool | None, switch("--full", "Checkpoints, --serve-unfold, --defer-tools, --fold-media and --manage-cache.")
    ] = None,
    serve_unfold: Annotated[
        bool | None, switch("--serve-unfold", "List the unfold tool and answer it, for a client that has none.")
    ] = None,
    defer_tools: Annotated[
        bool | None, switch("--defer-tools", "Keep a long tool list out of the prompt, behind the provider's search.")
    ] = None,
    fold_media: Annotated[
        bool | None, switch("--fold-media", "Refer back to repeated images and documents, and age old screenshots.")
    ] = None,
    max_image: Annotated[str | None, option("Shrink larger images to this size, as in 1280x720.", "WxH")] = None,
    upstream: Annotated[
        str | None, option("Where every API goes. Default: to its vendor.", "URL", panel=_UPSTREAMS)
    ] = None,
    anthropic_upstream: Annotated[str | None, option("Where Anthropic's API goes.", "URL", panel=_UPSTREAMS)] = None,
    openai_upstream: Annotated[str | None, option("Where OpenAI's APIs go.", "URL", panel=_UPSTREAMS)] = None,
    gemini_upstream: Annotated[str | None, option("Where Gemini's API goes.", "URL", panel=_UPSTREAMS)] = None,
    host: Annotated[
        str | None,
        option(f"Default: {Settings.host}. Beyond loopback, INFOLD_TOKENS must be set.", "ADDRESS", panel=_TEAM),
    ] = None,
    store: Annotated[
        str | None, option("A postgresql:// URL. INFOLD_STORE keeps it off the command line.", "URL", panel=_TEAM)
    ] = None,
    log_format: Annotated[
        str | None, choice("`text`, or `json`, which logs each call too.", "FORMAT", get_args(LogFormat), panel=_TEAM)
    ] = None,
    drain_seconds: Annotated[
        str | None,
        option(f"How long requests may go on after SIGTERM. Default: {Settings.drain_seconds}.", "N", panel=_TEAM),
    ] = None,
) -> None:
    """Run the proxy. Point a client's base URL at it."""
    import asyncio
    import logging

    from infold.serve import logs

    given = {name: value for name, value in context.params.items() if value}
    chosen = load(**given)
    logs.to_stderr(as_json=chosen.log_format == "json")
    for warning in options.idle_flags(given, chosen):
        logging.getLogger("infold").warning(warning)
    asyncio.run(_serve(chosen))


async def _serve(settings: Settings) -> None:
    from infold.agents.sessions import Sessions
    from infold.serve import process
    from infold.serve.proxy import running

    process.tune()
    signals = catch_signals()
    observers = [] if settings.tokens else [Sessions(settings)]  # A team's status lines run on other machines.
    async with running(settings, observers) as proxy:
        print(_greeting(settings, proxy.url, proxy.dashboard.link(proxy.url)), flush=True)
        await drain_when_told(signals, [proxy], settings)


def catch_signals() -> "asyncio.Queue[int]":
    import asyncio
    import signal

    signals, loop = asyncio.Queue[int](), asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: loop.call_soon_threadsafe(signals.put_nowait, number))
    return signals


async def drain_when_told(signals: "asyncio.Queue[int]", proxies: "list[Proxy]", settings: Settings) -> None:
    import asyncio
    import signal

    from infold.serve import process
    from infold.serve.proxy import LAST_CALL

    seconds = settings.drain_seconds
    if await signals.get() == signal.SIGINT:
        seconds = min(seconds, LAST_CALL)

    async def drain_all() -> None:
        await asyncio.gather(*(proxy.drain(seconds) for proxy in proxies))

    ends = [asyncio.create_task(drain_all()), asyncio.create_task(signals.get())]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)  # A second signal ends the wait.
    for end in ends:
        end.cancel()
    process.end_within(_CLOSING_SECONDS)


def _greeting(settings: Settings, url: str, dashboard: str) -> str:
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
