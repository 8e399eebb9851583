"""`infold probe`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from infold.errors import InfoldError


class Outcome(StrEnum):
    lost = "lost"
    recoverable = "recoverable"


def command(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="Recordings by `infold proxy --record` or by Headroom.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    fail_on_lost: Annotated[bool, typer.Option("--fail-on-lost", help="Exit with 1 if anything was lost.")] = False,
    show: Annotated[list[Outcome] | None, typer.Option(help="List the targets with this outcome.")] = None,
    check_store: Annotated[
        bool | None,
        typer.Option(
            "--check-store/--no-check-store",
            help="Check markers against the store. Default: if it holds any of the recorded originals.",
            show_default=False,
        ),
    ] = None,
) -> None:
    """Report which numbers, paths and errors in recorded tool results were retained, recoverable or lost."""
    import json

    from infold import settings
    from infold.measure.probes import probe
    from infold.store import open_store

    recall = None if check_store is False else open_store(settings.load()).original
    report = probe(folder, recall, bool(check_store), [outcome.value for outcome in show or ()])
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)
    if fail_on_lost and not report["events"]:
        raise InfoldError(f"{folder} holds no recorded request, so nothing was checked")
    if fail_on_lost and any(counts["lost"] for counts in report["dimensions"].values()):
        raise typer.Exit(1)


def _print(report: dict[str, Any]) -> None:
    from rich.table import Column, Table

    from infold.cli.common import console

    out = console()
    out.print(f"Requests: {report['events']:,}. Results: {report['results']:,}. Bad lines: {report['bad_lines']:,}.")
    if not report["events"]:
        out.print("Nothing to probe. `infold proxy --record DIR` records each request that it changes.")
        return
    dimensions = report["dimensions"]
    table = Table("", *(Column(name, justify="right") for name in ("retained", "recoverable", "lost")), box=None)
    for name, counts in dimensions.items():
        table.add_row(name, *(f"{count:,}" for count in counts.values()))
    out.print("", table)
    for heading, groups in (("Share of tokens sent", report["by_ratio"]), ("Folder", report["by_folder"])):
        table = Table(Column(heading, overflow="fold"), *(Column(n, justify="right") for n in dimensions), box=None)
        for name, group in groups.items():
            cells = (" / ".join(f"{count:,}" for count in counts.values()) for counts in group.values())
            table.add_row(_printable(name), *cells)
        out.print("", table)
    out.print("\nEach cell is retained / recoverable / lost.")
    if any(counts["recoverable"] for counts in dimensions.values()):
        checked = "were checked against the store" if report["store_checked"] else "were not checked against a store"
        out.print(f"Markers {checked}.")
    for found in report.get("targets", ()):
        line = "{outcome} {dimension} in {call}, request {request_id}: {target}".format_map(found)
        out.print(_printable(line), soft_wrap=True)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)
