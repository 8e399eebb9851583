"""`infold probe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from infold.cli.options import Json, choice, switch
from infold.errors import InfoldError
from infold.phrasing import counted, plain


def command(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A recording by `--record` or by Headroom, or a folder of them.")
    ],
    as_json: Json = False,
    fail_on_lost: Annotated[bool, switch("--fail-on-lost", "Exit with 1 if anything was lost.")] = False,
    show: Annotated[
        list[str] | None,
        choice(
            "List the targets that are `lost` or `recoverable`. May be repeated.", "OUTCOME", ("lost", "recoverable")
        ),
    ] = None,
    check_store: Annotated[
        bool | None,
        switch(
            "--check-store/--no-check-store",
            "Check markers against the store. Default: if it holds any of the recorded originals.",
        ),
    ] = None,
) -> None:
    """Report which numbers, paths and errors survived in recorded requests."""
    from contextlib import closing

    from infold import settings
    from infold.cli.common import print_json
    from infold.measure.probes import probe
    from infold.store import open_store

    if check_store is False:
        report = probe(path, show=show or [])
    else:
        with closing(open_store(settings.load())) as store:
            report = probe(path, store.original, bool(check_store), show or [])
    if as_json:
        print_json(report)
    elif report["events"]:
        _print(report)
    if not report["events"]:
        skipped = f", only {counted(report['bad_lines'], 'other line')}" if report["bad_lines"] else ""
        raise InfoldError(
            f"{path} holds no recorded request{skipped}. `infold proxy --record DIR` records each one that it changes"
        )
    if fail_on_lost and any(counts["lost"] for counts in report["dimensions"].values()):
        raise typer.Exit(1)


def _print(report: dict[str, Any]) -> None:
    from rich.table import Column, Table

    from infold.cli.common import console

    out = console()
    out.print(f"Requests: {report['events']:,}. Results: {report['results']:,}. Bad lines: {report['bad_lines']:,}.")
    dimensions = report["dimensions"]
    table = Table("", *(Column(name, justify="right") for name in ("retained", "recoverable", "lost")), box=None)
    for name, counts in dimensions.items():
        table.add_row(name, *(f"{count:,}" for count in counts.values()))
    out.print("", table)
    for heading, groups in (("Share of tokens sent", report["by_ratio"]), ("Folder", report["by_folder"])):
        table = Table(Column(heading, overflow="fold"), *(Column(n, justify="right") for n in dimensions), box=None)
        for name, group in groups.items():
            cells = (" / ".join(f"{count:,}" for count in counts.values()) for counts in group.values())
            table.add_row(plain(name), *cells)
        out.print("", table)
    out.print("\nEach cell is retained / recoverable / lost.")
    if any(counts["recoverable"] for counts in dimensions.values()):
        checked = "were checked against the store" if report["store_checked"] else "were not checked against a store"
        out.print(f"Markers {checked}.")
    for found in report.get("targets", ()):
        line = "{outcome} {dimension} in {call}, request {request_id}: {target}".format_map(found)
        out.print(plain(line), soft_wrap=True)
