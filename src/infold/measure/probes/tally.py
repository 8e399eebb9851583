"""Gives each target one outcome, and adds them up.

A result counts once, however many requests repeat it. If its view changes, as when it is aged, each of its targets
keeps the worst outcome that it had in any request.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from infold import markers
from infold.errors import InfoldError
from infold.measure.probes.events import Event, Pair, Parser
from infold.measure.probes.sight import Sight, unseen
from infold.measure.probes.targets import DIMENSIONS, Target, targets_in
from infold.transcripts import jsonfile
from infold.transcripts.reading import UNREADABLE

Recall = Callable[[str], str | None]
_Counts = Counter[tuple[str, str]]  # By dimension and outcome.

OUTCOMES = ("retained", "recoverable", "lost")
BANDS = ("0-25%", "25-50%", "50-75%", "75-100%", "inflated", "unknown")
# From best to worst. An id that the store lacks is a loss only if this is the store that the recording was made with.
_RETAINED, _RECOVERABLE, _NOT_IN_STORE, _LOST = range(4)
_HEADROOM_MARKER = re.compile(r"(?:<<ccr:|[Rr]etrieve[a-z ]{0,20}: hash=)[0-9a-f]{6,}")


@dataclass
class _Seen:
    """One result. A recording may hold millions of targets, so each takes only a byte in the first two fields."""

    dimensions: bytes
    outcomes: bytes
    band: str
    folder: str
    call: str
    request_id: str
    views: set[str] = field(default_factory=set)
    leans: bool = False  # Some target was retained only because another part of the request showed it.
    listed: dict[int, str] = field(default_factory=dict)  # The text of each target that may be shown.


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
        files = sorted(filter(Path.is_file, path.glob("*.jsonl"))) if path.is_dir() else [path]
        for file in files:
            for line in jsonfile.lines(file):
                yield jsonfile.trimmed(line).encode()
    except UNREADABLE as error:
        name = getattr(error, "filename", None) or path
        raise InfoldError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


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
        total: _Counts = Counter()
        bands: defaultdict[str, _Counts] = defaultdict(Counter)
        folders: defaultdict[str, _Counts] = defaultdict(Counter)
        for seen in self._seen.values():
            verdicts = self._verdicts(seen)
            for counts in (total, bands[seen.band], folders[seen.folder]):
                counts.update(verdicts)
        report: dict[str, Any] = {
            "results": len(self._seen),
            "store_checked": self._is_their_store,
            "dimensions": _counts(total),
            "by_ratio": {band: _counts(bands[band]) for band in BANDS if band in bands},
            "by_folder": {folder: _counts(folders[folder]) for folder in sorted(folders)},
        }
        if self._show:
            report["targets"] = [target for seen in self._seen.values() for target in self._listed(seen)]
        return report

    def _verdicts(self, seen: _Seen) -> list[tuple[str, str]]:
        """Each target's dimension and outcome, by name."""
        names = {
            _RETAINED: "retained",
            _RECOVERABLE: "recoverable",
            _NOT_IN_STORE: "lost" if self._is_their_store else "recoverable",
            _LOST: "lost",
        }
        pairs = zip(seen.dimensions, seen.outcomes, strict=True)
        return [(DIMENSIONS[dimension], names[outcome]) for dimension, outcome in pairs]

    def _listed(self, seen: _Seen) -> Iterator[dict[str, str]]:
        verdicts = self._verdicts(seen)
        where = {"call": seen.call, "request_id": seen.request_id, "folder": seen.folder}
        for at, text in seen.listed.items():
            dimension, outcome = verdicts[at]
            if outcome in self._show:
                yield {"outcome": outcome, "dimension": dimension, "target": text, **where}

    def _judge(self, pair: Pair, event: Event) -> None:
        targets = targets_in(pair.original.text)
        outcomes, leans = self._outcomes(targets, pair, event)
        about = (_band(event.ratio), pair.folder, pair.call, event.request_id)
        dimensions = bytes(DIMENSIONS.index(target.dimension) for target in targets)
        seen = self._seen.setdefault((pair.call, pair.original.id), _Seen(dimensions, outcomes, *about))
        worst = bytes(map(max, seen.outcomes, outcomes))
        if worst != seen.outcomes:  # The result is reported under the request that did it the most harm.
            seen.outcomes = worst
            seen.band, seen.folder, seen.call, seen.request_id = about
        seen.views.add(pair.view.id)
        seen.leans |= leans
        if self._show:
            least = min(map(OUTCOMES.index, self._show))
            seen.listed = {at: str(target) for at, target in enumerate(targets) if worst[at] >= least}

    def _outcomes(self, targets: list[Target], pair: Pair, event: Event) -> tuple[bytes, bool]:
        """The outcome of each target, and whether any is shown only by another part of the request."""
        if pair.view.id == pair.original.id:
            return bytes([_RETAINED] * len(targets)), False
        not_in_view = unseen(targets, [Sight(pair.view.text)])
        absent = []
        if not_in_view:
            absent = unseen(not_in_view, [sight for entry in event.sent for sight in entry.sights])
        outcomes = dict(zip(absent, self._ways_back(absent, pair), strict=True))
        leans = len(absent) < len(not_in_view)
        return bytes(outcomes.get(target, _RETAINED) for target in targets), leans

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
        if not self._is_their_store:
            self._is_their_store = bool(stored) or self._recall(pair.original.id) is not None
        if original in stored:
            return [_RECOVERABLE] * len(absent)
        missing = set(unseen(absent, [Sight(text) for text in stored]))
        return [_NOT_IN_STORE if target in missing else _RECOVERABLE for target in absent]


def _band(ratio: float | None) -> str:
    if ratio is None or math.isnan(ratio) or ratio < 0:
        return "unknown"
    return "inflated" if ratio > 1 else BANDS[min(3, int(ratio * 4))]


def _counts(counter: _Counts) -> dict[str, dict[str, int]]:
    return {dimension: {outcome: counter[dimension, outcome] for outcome in OUTCOMES} for dimension in DIMENSIONS}
