"""What the model's unfolds say about how much to show, for each tool and kind of content.

The evidence is the latest folds themselves, each marked with what became of it. So a fetch counts once however often
it is seen, and an original that is never asked for is a success, whether it is still stored or not.
"""

import math
from collections import Counter
from dataclasses import dataclass

from msgspec import Struct

from infold.folders.protocol import Hint
from infold.folders.unfold.unfolding import fields_in

_LEAST_FOLDS = 5
_HALF_LIFE = 7 * 86_400
_FORGOTTEN = 6 * _HALF_LIFE
_FOLDS_KEPT = 80  # Of each tool and kind.
_KINDS_KEPT = 60
_QUERIES_KEPT = 4  # Of each fold.
_QUERY_LENGTH = 120
_COMMON = 8


class Fold(Struct, array_like=True):
    """One view that omits, and what the model did about it. Stored: only ever append fields with defaults."""

    time: int
    whole: bool = False
    partial: bool = False
    rerun: bool = False
    queries: tuple[str, ...] = ()


class Evidence(Struct):
    """Folds by tool, kind and the original's id, oldest first. Stored: only ever add fields with defaults."""

    folds: dict[str, dict[str, dict[str, Fold]]] = {}

    def folded(self, tool: str, kind: str, id: str, now: float) -> None:
        folds = self.folds.setdefault(tool, {}).setdefault(kind, {})
        if id not in folds or now - folds[id].time > _HALF_LIFE:
            folds.pop(id, None)
            folds[id] = Fold(int(now))
        if len(folds) > _FOLDS_KEPT:
            del folds[next(iter(folds))]

    def unfolded(self, id: str, lines: str, query: str) -> None:
        for fold in self._of(id):
            if lines or query:
                fold.partial = True
            else:
                fold.whole = True
            if query:
                fold.queries = tuple(dict.fromkeys([*fold.queries, query[:_QUERY_LENGTH]]))[:_QUERIES_KEPT]

    def rerun(self, id: str) -> None:
        for fold in self._of(id):
            fold.rerun = True

    def forget_old(self, now: float) -> None:
        latest = sorted(
            (next(reversed(folds.values())).time, tool, kind)
            for tool, kinds in self.folds.items()
            for kind, folds in kinds.items()
        )
        for at, (time, tool, kind) in enumerate(latest):
            if now - time > _FORGOTTEN or at < len(latest) - _KINDS_KEPT:
                del self.folds[tool][kind]
        self.folds = {tool: kinds for tool, kinds in self.folds.items() if kinds}

    def _of(self, id: str) -> list[Fold]:
        return [folds[id] for kinds in self.folds.values() for folds in kinds.values() if id in folds]


@dataclass(frozen=True, slots=True)
class Advice:
    """A hint with its evidence. Counts fade with age, and are rounded."""

    tool: str
    kind: str
    folds: int
    whole: int
    partial: int
    reruns: int
    queries: tuple[str, ...]
    fields: tuple[str, ...]
    effect: str  # One of `_DETAIL`.
    reason: str

    @property
    def hint(self) -> Hint:
        return Hint(_DETAIL[self.effect], frozenset(self.fields))


_DETAIL = {"as usual": 1.0, "shows more": 2.0, "shows much more": 4.0, "omits nothing": math.inf}


def advise(evidence: Evidence, tool: str, kind: str, now: float) -> Advice:
    folds = whole = partial = reruns = 0.0
    queries: Counter[str] = Counter()
    for fold in evidence.folds.get(tool, {}).get(kind, {}).values():
        weight = 0.5 ** (max(0, now - fold.time) // 86_400 * 86_400 / _HALF_LIFE)  # By the day: ties stay ties.
        folds += weight
        if fold.whole:
            whole += weight
        elif fold.partial:
            partial += weight
        elif fold.rerun:
            reruns += weight
        if fold.queries and weight > 0.1:
            queries.update(fold.queries)
    fields = Counter(field for query in queries.elements() for field in sorted(fields_in(query)))
    asked, named = (tuple(text for text, _ in counts.most_common(_COMMON)) for counts in (queries, fields))
    counts = round(folds), round(whole), round(partial), round(reruns)
    return Advice(tool, kind, *counts, asked, named, *_effect(folds, whole + partial + reruns, whole))


class Hints:
    """The hints that one state of the evidence gives. Each is worked out when it is first asked for."""

    def __init__(self, evidence: Evidence, now: float) -> None:
        self.evidence, self._now = evidence, now
        self._known: dict[tuple[str, str], Hint] = {}

    def get(self, tool: str, kind: str) -> Hint:
        if kind not in self.evidence.folds.get(tool, ()):
            return Hint()
        if (tool, kind) not in self._known:
            self._known[tool, kind] = advise(self.evidence, tool, kind, self._now).hint
        return self._known[tool, kind]


def advice(evidence: Evidence, now: float) -> list[Advice]:
    """For every tool and kind, the most folded first."""
    found = (advise(evidence, tool, kind, now) for tool, kinds in evidence.folds.items() for kind in kinds)
    return sorted((each for each in found if each.folds), key=lambda each: -each.folds)


def _effect(folds: float, fetched: float, whole: float) -> tuple[str, str]:
    if round(folds) < _LEAST_FOLDS:
        return "as usual", f"fewer than {_LEAST_FOLDS} recent folds"
    share, whole_share = round(fetched / folds, 6), round(whole / (fetched or 1), 6)
    reason = f"{share:.0%} of {folds:.0f} recent folds were fetched"
    if share > 0.5 and whole_share > 0.8:
        return "omits nothing", f"{reason}, {whole_share:.0%} of those whole"
    if share > 0.5:
        return "shows much more", reason
    if share > 0.2:
        return "shows more", reason
    return "as usual", reason
