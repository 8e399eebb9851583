"""`infold dashboard`."""

from typing import TYPE_CHECKING, Annotated

from infold.cli.options import count, switch
from infold.cli.stores import StoreUrl, Tenant, mention_tenants

if TYPE_CHECKING:
    from infold.settings import Settings


def command(
    port: Annotated[int, count("Port to listen on. Default: a free one.", "N", 0, 65535)] = 0,
    no_browser: Annotated[bool, switch("--no-browser", "Only print the link.")] = False,
    tenant: Tenant = None,
    store: StoreUrl = None,
) -> None:
    """Open a live page of savings, costs and every view. It needs no running proxy."""
    import asyncio
    from contextlib import closing, suppress

    from infold import settings
    from infold.serve import logs
    from infold.store import open_store

    chosen = settings.load()
    logs.to_stderr(as_json=False)
    with closing(open_store(chosen)) as opened:
        opened.generation()  # A store that cannot be read is reported here, and not in a browser.
        mention_tenants(opened)
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve(chosen, port, not no_browser))


async def _serve(settings: "Settings", port: int, browse: bool) -> None:
    import asyncio
    import threading
    import webbrowser

    from infold.serve.dashboard.alone import serving

    async with serving(settings, port) as (door, url):
        print(f"Dashboard: {door.link(url)}\nThe link shows stored tool output. Ctrl+C ends it.", flush=True)
        if browse:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[door.link_for_once(url)], daemon=True).start()
        await asyncio.Event().wait()
