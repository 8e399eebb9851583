"""Gives each target one outcome, and adds them up.

A result counts once, however many requests repeat it. If its view changes, as when it is aged, each of its targets
keeps the worst outcome that it had in any request.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from infold import markers
from infold.errors import InfoldError
from infold.measure.probes.events import Event, Pair, Parser
from infold.measure.probes.sight import Sight, unseen
from infold.measure.probes.targets import DIMENSIONS, Target, targets_in

Recall = Callable[[str], str | None]

OUTCOMES = ("retained", "recoverable", "lost")
BANDS = ("0-25%", "25-50%", "50-75%", "75-100%", "inflated", "unknown")
# From best to worst. An id that the store lacks is a loss only if this is the store that the recording was made with.
_RETAINED, _RECOVERABLE, _NOT_IN_STORE, _LOST = range(4)
_HEADROOM_MARKER = re.compile(r"(?:<<ccr:|[Rr]etrieve[a-z ]{0,20}: hash=)[0-9a-f]{6,}")


@dataclass
class _Seen:
    dimensions: bytes  # Of each target.
    outcomes: bytes
    band: str
    folder: str
    call: str
    request_id: str
    views: set[str] = field(default_factory=set)
    leans: bool = False  # Some target was retained only because another part of the request showed it.
    listed: dict[int, str] = field(default_factory=dict)


def probe(
    path: Path, recall: Recall | None = None, trust_store: bool = False, show: Iterable[str] = ()
) -> dict[str, Any]:
    """The report on a recording, or a folder of them. `recall` reads the store; `show` names outcomes to list."""
    tally = _Tally(recall, trust_store, frozenset(show))
    parser = Parser()
    events = bad = 0
    for line in _lines(path):
        try:
            event = parser.event(line)
        except (ValueError, OverflowError, RecursionError):
            bad += 1
        else:
            events += 1
            tally.add(event)
    return {"events": events, "bad_lines": bad, **tally.report()}


def _lines(path: Path) -> Iterator[bytes]:
    try:
        files = sorted(file for file in path.glob("*.jsonl") if file.is_file()) if path.is_dir() else [path]
        for file in files:
            with file.open("rb") as lines:
                yield from filter(None, (line.removeprefix(b"\xef\xbb\xbf").strip() for line in lines))
    except OSError as error:
        raise InfoldError(f"cannot read {error.filename or path}: {error.strerror}") from None


class _Tally:
    def __init__(self, recall: Recall | None, trust_store: bool, show: frozenset[str]) -> None:
        self._recall, self._show = recall, show
        self._is_their_store = trust_store
        self._seen: dict[tuple[str, str], _Seen] = {}

    def add(self, event: Event) -> None:
        known = [(pair, self._seen.get((pair.call, pair.original.id))) for pair in event.pairs]
        edited = any(seen and pair.view.id not in seen.views for pair, seen in known)
        for pair, seen in known:
            if not seen or pair.view.id not in seen.views or (edited and seen.leans):
                self._judge(pair, event)

    def report(self) -> dict[str, Any]:
        names = (*OUTCOMES[:2], "lost" if self._is_their_store else "recoverable", "lost")
        total: Counter[tuple[str, str]] = Counter()
        bands: dict[str, Counter[tuple[str, str]]] = {}
        folders: dict[str, Counter[tuple[str, str]]] = {}
        listed = []
        for seen in self._seen.values():
            each = [(DIMENSIONS[d], names[outcome]) for d, outcome in zip(seen.dimensions, seen.outcomes, strict=True)]
            for counter in (total, bands.setdefault(seen.band, Counter()), folders.setdefault(seen.folder, Counter())):
                counter.update(each)
            where = {"call": seen.call, "request_id": seen.request_id, "folder": seen.folder}
            listed += [
                {"outcome": each[at][1], "dimension": each[at][0], "target": text, **where}
                for at, text in seen.listed.items()
                if each[at][1] in self._show
            ]
        return {
            "results": len(self._seen),
            "store_checked": self._is_their_store,
            "dimensions": _counts(total),
            "by_ratio": {band: _counts(bands[band]) for band in BANDS if band in bands},
            "by_folder": {folder: _counts(folders[folder]) for folder in sorted(folders)},
            **({"targets": listed} if self._show else {}),
        }

    def _judge(self, pair: Pair, event: Event) -> None:
        targets = targets_in(pair.original.text)
        outcomes, leans = self._outcomes(targets, pair, event)
        about = (_band(event.ratio), pair.folder, pair.call, event.request_id)
        dimensions = bytes(DIMENSIONS.index(target.dimension) for target in targets)
        seen = self._seen.setdefault((pair.call, pair.original.id), _Seen(dimensions, outcomes, *about))
        if (worst := bytes(map(max, seen.outcomes, outcomes))) != seen.outcomes:
            seen.outcomes = worst
            seen.band, seen.folder, seen.call, seen.request_id = about
        seen.views.add(pair.view.id)
        seen.leans |= leans
        if self._show:
            least = min(map(OUTCOMES.index, self._show))
            seen.listed = {at: str(target) for at, target in enumerate(targets) if worst[at] >= least}

    def _outcomes(self, targets: list[Target], pair: Pair, event: Event) -> tuple[bytes, bool]:
        if pair.view.id == pair.original.id:
            return bytes(len(targets)), False
        not_here = unseen(targets, [Sight(pair.view.text)])
        absent = not_here and unseen(not_here, [sight for entry in event.sent for sight in entry.sights])
        outcomes = dict(zip(absent, self._ways_back(absent, pair), strict=True))
        return bytes(outcomes.get(target, _RETAINED) for target in targets), len(absent) < len(not_here)

    def _ways_back(self, absent: list[Target], pair: Pair) -> list[int]:
        """Only a marker that the view added counts: one that the original quotes leads to something else."""
        original, view = pair.original.text, pair.view.text
        ids = set(markers.ids_in(view)) - set(markers.ids_in(original))
        if not ids:
            theirs = set(_HEADROOM_MARKER.findall(view)) - set(_HEADROOM_MARKER.findall(original))
            return [_RECOVERABLE if theirs else _LOST] * len(absent)
        if not self._recall:
            return [_RECOVERABLE] * len(absent)
        stored = [text for text in map(self._recall, ids) if text is not None]
        self._is_their_store = self._is_their_store or bool(stored) or self._recall(pair.original.id) is not None
        if original in stored:
            return [_RECOVERABLE] * len(absent)
        missing = set(unseen(absent, [Sight(text) for text in stored]))
        return [_NOT_IN_STORE if target in missing else _RECOVERABLE for target in absent]


def _band(ratio: float | None) -> str:
    if ratio is None or not ratio >= 0:
        return "unknown"
    return "inflated" if ratio > 1 else BANDS[min(3, int(ratio * 4))]


def _counts(counter: Counter[tuple[str, str]]) -> dict[str, dict[str, int]]:
    return {dimension: {outcome: counter[dimension, outcome] for outcome in OUTCOMES} for dimension in DIMENSIONS}
