"""`infold replay`."""

import math
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from infold.cli.options import count, option, switch
from infold.errors import InfoldError
from infold.phrasing import counted

_DAYS = 30
_FIRST_LOOK = 4000  # Calls of each agent, with no PATH and no --days. A month of them could take many minutes.


def _scenarios() -> list[str]:
    from infold.measure.replay import SCENARIOS

    return list(SCENARIOS)


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH", help="Transcripts, recordings or folders of them. Default: your own.", readable=False
        ),
    ] = None,
    scenario: Annotated[
        list[str] | None,
        option("Only this row of `--table`, such as `auto`. May be repeated.", "NAME", autocompletion=_scenarios),
    ] = None,
    model: Annotated[str | None, option("Replay on this model, not the recorded ones.", "NAME")] = None,
    days: Annotated[
        int | None, count(f"Only files changed in the last N days. Default: {_DAYS}, with no PATH.")
    ] = None,
    table: Annotated[bool, switch("--table", "Compare every mode and cache option in a table.")] = False,
    as_json: Annotated[bool, switch("--json", "Print JSON, with figures for each conversation.")] = False,
) -> None:
    """Show what past conversations cost, and what infold would have saved. Needs no key and no network."""
    from dataclasses import replace

    from infold import settings, transcripts
    from infold.cli.common import console, log_to_stderr, own_transcripts, print_json, progress
    from infold.measure.replay import SCENARIOS, advice
    from infold.measure.replay import report as replay_report
    from infold.measure.replay import run as replay_run

    names = scenario or list(SCENARIOS)
    for name in names:
        if name not in SCENARIOS:
            raise InfoldError(f"--scenario: expected one of {', '.join(SCENARIOS)}, not {name!r}")
    in_words = not (table or scenario or as_json)
    asked = advice.SCENARIOS if in_words else {name: SCENARIOS[name] for name in names}
    scenarios = {name: replace(each, model=each.model or model or "") for name, each in asked.items()}
    chosen = settings.load()
    files = transcripts.files_under(paths) if paths else own_transcripts()
    if files and (days or not paths):
        files = _recent(files, days or _DAYS)
    log_to_stderr()
    with progress() as bar:
        task = bar.add_task("Reading")
        run = replay_run.run(
            files,
            scenarios,
            chosen,
            lambda what, done, of: bar.update(task, description=what, completed=done, total=of),
            _FIRST_LOOK if in_words and not (paths or days) else math.inf,
        )
    for warning in run.tally.warnings():
        print(warning, file=sys.stderr)
    if as_json:
        print_json(replay_report.as_json(run))
        for note in replay_report.already_folded_note(run, run.outcomes):
            print(note, file=sys.stderr)
    elif run.outcomes and in_words:
        advice.show(run, console())
        if run.left_out:
            print(
                f"To be quick, this left out {counted(run.left_out, 'older conversation')}. `--days {_DAYS}` takes all."
            )
    elif run.outcomes:
        replay_report.show(run, console())
    if not run.outcomes:
        raise InfoldError(f"found no conversation to replay in {counted(len(files), 'file')}")


def _recent(files: list[Path], days: int) -> list[Path]:
    recent = []
    for path in files:
        with suppress(OSError):  # Reading it will name it among the files skipped.
            if time.time() - path.stat().st_mtime > days * 86_400:
                continue
        recent.append(path)
    if not recent:
        raise InfoldError(f"no transcript is from the last {counted(days, 'day')}. Raise --days")
    return recent
