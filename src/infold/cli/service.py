"""`infold service`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from infold.cli.options import option
from infold.errors import InfoldError

if TYPE_CHECKING:
    from infold.agents.install.journal import Service
    from infold.settings import Settings


def command(
    home: Annotated[Path | None, option("The folder with the journal. Default: INFOLD_HOME.", "DIR", Path)] = None,
) -> None:
    """Run the proxy that installed agents go through. The system does, unless you installed with `--no-service`."""
    import asyncio

    from infold.agents.install import journal
    from infold.agents.install.service import take_on_settings
    from infold.serve import logs

    service = journal.load(home).service
    if not service.listeners:
        raise InfoldError("no agent is installed to go through this machine's proxy. Run `infold install` first")
    if sys.stderr is None:  # Windows runs the task with no console.
        sys.stderr = journal.location(home).with_name("service.log").open("w", encoding="utf-8", buffering=1)
    logs.to_stderr(as_json=False)
    asyncio.run(_serve(service, take_on_settings(service)))


async def _serve(service: "Service", settings: "Settings") -> None:
    from infold.agents.install.service import listening
    from infold.cli.proxy import catch_signals, drain_when_told
    from infold.serve import process

    process.tune()
    signals = catch_signals()
    async with listening(service, settings) as proxies:
        print(f"infold is listening on {', '.join(each.url for each in proxies)} in {settings.mode} mode", flush=True)
        await drain_when_told(signals, proxies, settings)
