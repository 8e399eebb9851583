"""`infold doctor`."""

import typer

_COLOURS = {"ok": "green", "note": "yellow", "fail": "red"}


def command() -> None:
    """Check the settings, the store, your agents and the routing. Calls no provider."""
    import asyncio

    raise typer.Exit(1 if asyncio.run(_report()) else 0)


async def _report() -> bool:
    from infold.agents.doctor import examine

    failed = False
    async for finding in examine():
        failed |= finding.state == "fail"
        state = typer.style(f"{finding.state:4}", fg=_COLOURS[finding.state])
        typer.echo(f"{state}  {finding.subject:9} {finding.says}")
        if finding.fix:
            typer.echo(f"{'':16}Fix: {finding.fix}")
    return failed
