"""What stays of the errors that a log repeats: each distinct one, with its neighbours."""

import re
from collections import defaultdict
from collections.abc import Iterator

from infold.folders.lines import signals
from infold.folders.lines.linekinds import TIME, Kind
from infold.folders.lines.output import Output, Similar

_NEARBY = 2  # Lines on each side of a new error.
_LONGEST_CONTINUATION = 14  # Indented lines under an error.
_MOST_VARIANTS = 50  # Errors of one template that are all shown, though only numbers or paths tell them apart.
_MOST_VARIANTS_IN_A_FLOOD = 5
_FLOOD = 4 * _MOST_VARIANTS
_MOST_WORDINGS = 100  # Past this many, the letters of an id no longer count as a word.
_VOLATILE = re.compile(rf"{TIME.pattern}|(?:0x|@)[0-9a-f]{{5,}}|(?<![\d.])[\d.]{{1,12}}+ ?[mµn]?s\b|\[\d+\]:")
_WORD_OUTSIDE_PATHS = re.compile(r"(?<![^\s:\"])[^\s:\"/\\]*+[/\\][^\s:\"]*+|([^\W\d_]{4,})")


def variants(output: Output, group: Similar) -> list[Similar]:
    """The group's lines, gathered by their text apart from times, durations and addresses."""
    steady: dict[str, str] = {}
    found = defaultdict(list)
    for index in group:
        body = output.bodies[index]
        if body not in steady:
            steady[body] = _VOLATILE.sub("", body)
        found[steady[body]].append(index)
    return list(found.values())


def most_variants(variants_by_group: list[list[Similar]], detail: float) -> float:
    """How many variants a group may have for all of them to be shown."""
    showable = sum(len(each) for each in variants_by_group if len(each) <= _MOST_VARIANTS)
    return (_MOST_VARIANTS if showable <= _FLOOD else _MOST_VARIANTS_IN_A_FLOOD) * detail


def wordings(output: Output, group: Similar) -> Iterator[int]:
    """The first failure of each wording. Failures are never told apart by template alone: any new word counts."""
    firsts = {output.skeletons[index]: index for index in reversed(group)}
    seen: set[object] = set()
    for index in sorted(firsts.values()):
        line = output.lines[index]
        if not signals.is_failure(line):
            continue
        wording: object = output.shape(index)
        if len(seen) < _MOST_WORDINGS:
            wording = frozenset(_WORD_OUTSIDE_PATHS.findall(line.replace("\\n", " ")))
        if wording not in seen:
            seen.add(wording)
            yield index


def neighbours(output: Output, error: int) -> Iterator[int]:
    """The lines just before and after an error, and any indented ones that continue it."""
    for index in range(max(0, error - _NEARBY), error):
        if output.kinds[index] is Kind.PLAIN:
            yield index
    for index in range(error + 1, len(output.lines))[:_LONGEST_CONTINUATION]:
        continues = output.bodies[index].startswith((" ", "\t"))
        if output.kinds[index] is not Kind.PLAIN or (index > error + _NEARBY and not continues):
            return
        yield index
