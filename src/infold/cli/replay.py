"""`infold replay`."""

import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from infold.errors import InfoldError


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH", help="Transcripts, recordings or folders of them. By default, your own.", readable=False
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--scenario", metavar="NAME", help="Only this one, such as `auto` or `bound`. May be repeated."),
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help="Replay on this model, not the recorded ones.")] = "",
    days: Annotated[
        int, typer.Option(metavar="N", min=1, help="With no PATH: only transcripts changed in the last N days.")
    ] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with figures for each conversation.")] = False,
) -> None:
    """Estimate what infold would have saved on past conversations. Needs no key and no network."""
    from dataclasses import replace

    from rich.console import Console
    from rich.progress import Progress

    from infold import settings, transcripts
    from infold.cli.common import console, log_to_stderr
    from infold.measure import replay_report, replay_run
    from infold.measure.replay import SCENARIOS
    from infold.measure.stats_report import plain

    if unknown := [name for name in names or () if name not in SCENARIOS]:
        raise InfoldError(f"--scenario: expected one of {', '.join(SCENARIOS)}, not {unknown[0]!r}")
    scenarios = {name: replace(SCENARIOS[name], model=SCENARIOS[name].model or model) for name in names or SCENARIOS}
    files, chosen = transcripts.files_under(paths) if paths else _own(days), settings.load()
    log_to_stderr()
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Reading")
        run = replay_run.run(
            files,
            scenarios,
            chosen,
            lambda what, done, of: bar.update(task, description=what, completed=done, total=of),
        )
    for warning in run.tally.warnings():
        print(plain(warning), file=sys.stderr)
    if as_json:
        print(json.dumps(replay_report.as_json(run), indent=2))
    elif run.outcomes:
        replay_report.show(run, console())
    if not run.outcomes:
        raise InfoldError(f"found no conversation to replay in {len(files)} file{'s' * (len(files) != 1)}")


def _own(days: int) -> list[Path]:
    from infold import transcripts

    found = transcripts.find()
    if not found.paths:
        raise InfoldError(f"found no transcripts in {', '.join(map(str, found.searched))}. Name some to replay")
    recent = []
    for path in found.paths:
        with suppress(OSError):  # Reading it will name it among the files skipped.
            if time.time() - path.stat().st_mtime > days * 86_400:
                continue
        recent.append(path)
    if not recent:
        raise InfoldError(f"none of the {len(found.paths)} transcripts is from the last {days} days. Raise --days")
    return recent
