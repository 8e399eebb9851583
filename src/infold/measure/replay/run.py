"""Replays files for `infold replay`: reads them once, then shares the scenarios out among processes."""

import math
import multiprocessing
import os
import pickle
import signal
from collections import Counter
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
from infold.measure.replay.traces import may_have_used_infold
from infold.settings import Settings
from infold.store.peeking import ledger_times
from infold.transcripts import Conversation, Tally

Progress = Callable[[str, int, int], None]  # What is being done, how much of it is done, and of how much.

_WORTH_A_PROCESS = 400  # Calls.
_MOST_PROCESSES = 4


@dataclass(frozen=True)
class Run:
    scenarios: Mapping[str, Scenario]
    outcomes: list[Outcome]
    tally: Tally
    left_out: int = 0  # Older conversations, beyond the most calls that were asked for.
    already_folded: frozenset[tuple[str, str]] = frozenset()  # Path and id of those that may have used infold.

    def of(self, scenario: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.scenario == scenario]


@dataclass(frozen=True, slots=True)
class _Kept:
    """A conversation in a file of its own, since all of them may not fit in memory."""

    file: Path
    client: str
    began: float
    calls: int
    name: tuple[str, str]  # Its transcript's path, and its id.
    already_folded: bool


def run(
    files: Sequence[Path],
    scenarios: Mapping[str, Scenario],
    settings: Settings,
    progress: Progress,
    most_calls: float = math.inf,
) -> Run:
    """`most_calls` is for each client, whose latest conversations are then replayed."""
    tally, outcomes, done = Tally(), list[Outcome](), 0
    with TemporaryDirectory(prefix="infold-replay-") as scratch:
        found = _gather(files, tally, Path(scratch), ledger_times(settings), progress)
        chosen = _latest(found, most_calls)
        kept, calls = [each.file for each in chosen], sum(each.calls for each in chosen)
        lanes = min(len(scenarios), os.cpu_count() or 1, _MOST_PROCESSES, 1 + calls // _WORTH_A_PROCESS)
        shares = [dict(list(scenarios.items())[lane::lanes]) for lane in range(lanes)]
        replayed = replay(_loaded(kept), scenarios, settings) if lanes == 1 else _shared(kept, shares, settings)
        for outcome in replayed:
            outcomes.append(outcome)
            done += outcome.calls
            progress("Replaying", done, calls * len(scenarios))
    outcomes.sort(key=lambda outcome: list(scenarios).index(outcome.scenario))
    already_folded = frozenset(each.name for each in chosen if each.already_folded)
    return Run(scenarios, outcomes, tally, len(found) - len(chosen), already_folded)


def _gather(files: Sequence[Path], tally: Tally, scratch: Path, ledger: list[float], progress: Progress) -> list[_Kept]:
    """Oldest first."""
    kept: list[_Kept] = []
    for done, file in enumerate(files):
        progress("Reading", done, len(files))
        for conversation in transcripts.read([file], tally):
            copy = scratch / str(len(kept))
            try:
                copy.write_bytes(pickle.dumps(conversation))
            except RecursionError:
                tally.skipped[str(file)] = "a conversation in it is nested too deeply"
                continue
            name = str(conversation.path), conversation.id
            folded = may_have_used_infold(conversation, ledger)
            kept.append(_Kept(copy, conversation.client, conversation.began, _calls_in(conversation), name, folded))
    return sorted(kept, key=lambda each: each.began)


def _calls_in(conversation: Conversation) -> int:
    """Roles alternate, so every second message is a reply. A last message that was sent is a call too."""
    messages = len(conversation.messages)
    if conversation.all_sent:
        messages += 1
    return messages // 2


def _latest(found: list[_Kept], most_calls: float) -> list[_Kept]:
    taken: Counter[str] = Counter()
    chosen = []
    for each in reversed(found):
        if taken[each.client] < most_calls:
            taken[each.client] += each.calls
            chosen.append(each)
    return chosen[::-1]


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
