"""Replays files for `infold replay`: reads them once, then shares the scenarios out among processes."""

import multiprocessing
import os
import pickle
import signal
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from infold import transcripts
from infold.errors import InfoldError
from infold.measure.replay.player import replay
from infold.measure.replay.scenarios import Outcome, Scenario
from infold.settings import Settings
from infold.transcripts import Conversation, Tally

Progress = Callable[[str, int, int], None]  # What is being done, how much of it is done, and of how much.

_WORTH_A_PROCESS = 400  # Calls.
_MOST_PROCESSES = 4


@dataclass(frozen=True)
class Run:
    scenarios: Mapping[str, Scenario]
    outcomes: list[Outcome]
    tally: Tally

    def of(self, scenario: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.scenario == scenario]


def run(files: Sequence[Path], scenarios: Mapping[str, Scenario], settings: Settings, progress: Progress) -> Run:
    tally, outcomes, done = Tally(), list[Outcome](), 0
    with TemporaryDirectory(prefix="infold-replay-") as scratch:
        kept, calls = _gather(files, tally, Path(scratch), progress)
        lanes = min(len(scenarios), os.cpu_count() or 1, _MOST_PROCESSES, 1 + calls // _WORTH_A_PROCESS)
        shares = [dict(list(scenarios.items())[lane::lanes]) for lane in range(lanes)]
        for outcome in replay(_loaded(kept), scenarios, settings) if lanes == 1 else _shared(kept, shares, settings):
            outcomes.append(outcome)
            done += outcome.calls
            progress("Replaying", done, calls * len(scenarios))
    return Run(scenarios, sorted(outcomes, key=lambda outcome: list(scenarios).index(outcome.scenario)), tally)


def _gather(files: Sequence[Path], tally: Tally, scratch: Path, progress: Progress) -> tuple[list[Path], int]:
    """Each conversation in a file of its own, oldest first, since all of them may not fit in memory."""
    kept, calls = list[tuple[float, int]](), 0
    for done, file in enumerate(files):
        progress("Reading", done, len(files))
        for conversation in transcripts.read([file], tally):
            try:
                (scratch / str(len(kept))).write_bytes(pickle.dumps(conversation))
            except RecursionError:
                tally.skipped[str(file)] = "a conversation in it is nested too deeply"
                continue
            kept.append((conversation.began, len(kept)))
            calls += (len(conversation.messages) + conversation.all_sent) // 2
    return [scratch / str(number) for _, number in sorted(kept)], calls


def _loaded(kept: list[Path]) -> Iterator[Conversation]:
    return (pickle.loads(file.read_bytes()) for file in kept)


def _shared(kept: list[Path], shares: list[dict[str, Scenario]], settings: Settings) -> Iterator[Outcome]:
    context, lanes = multiprocessing.get_context("spawn"), dict[Any, Any]()
    try:
        for share in shares:
            incoming, outgoing = context.Pipe(duplex=False)
            process = context.Process(target=_lane, args=(kept, share, settings, outgoing), daemon=True)
            process.start()
            lanes[incoming] = process
            outgoing.close()
        running = set(lanes)
        while running:
            for ready in running.intersection(wait(list(running))):
                try:
                    yield ready.recv()
                except EOFError:
                    running.remove(ready)
                    lanes[ready].join()
                    if lanes[ready].exitcode:
                        raise InfoldError(f"a replay process ended with status {lanes[ready].exitcode}") from None
    finally:
        for incoming, process in lanes.items():
            incoming.close()
            process.terminate()
            process.join()


def _lane(kept: list[Path], scenarios: dict[str, Scenario], settings: Settings, outgoing: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends this process, and removes its scratch files.
    for outcome in replay(_loaded(kept), scenarios, settings, kept[0].parent):
        outgoing.send(outcome)
