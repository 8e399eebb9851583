"""Chooses the lines of a log, build or test run that stay in view. Real output mixes all three, so one rule serves."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from infold.folders.layouts import Gap, Selection
from infold.folders.lines import dates, linekinds, selection, signals, source, templates
from infold.folders.lines.diagnostics import Diagnostics
from infold.folders.lines.linekinds import TIME, Kind
from infold.folders.protocol import Section

_HEAD, _TAIL = 2, 4
_NEARBY = 2  # Lines on each side of a new error.
_FAILURE_LINES = 60  # Lines under a failing test that are judged by their text, not their shape.
_ERROR_VARIANTS = 50  # Errors of one template that are all shown, though only numbers or paths tell them apart.
_LIBRARY = re.compile(
    r"vendor/|node_modules|-packages/|/lib/python|node:|\bat (?:java|jdk|sun|scala|kotlin|org|System|Microsoft)[x.]"
    r"|/rustc/|/gems/|/pkg/mod/|/src/(?:runtime|testing)/|\b(?:std|core)::"
)
_LETTERS = re.compile(r"[^\W\d]{2,}")
_WORD = re.compile(r"(?<![^\s:\"])[^\s:\"/\\]*+[/\\][^\s:\"]*+|([^\W\d_]{4,})")
_VOLATILE = re.compile(rf"{TIME.pattern}|(?:0x|@)[0-9a-f]{{5,}}|(?<![\d.])[\d.]{{1,12}}+ ?[mµn]?s\b|\[\d+\]:")
_SIDE = re.compile(r"(?:E )?\s*+(?i:left|right|expected|actual|received|obtained|got|want) *+:")
_COUNTED = (Kind.PASSED, Kind.SKIPPED, Kind.XFAILED, Kind.SUITE)
_VERDICTS = (*_COUNTED, Kind.START, Kind.FAILED, Kind.TOTAL)
_GROUPED = frozenset({Kind.PLAIN, Kind.ERROR})


def thin(section: Section, lines: list[str]) -> Selection:
    return _Digest(section, lines).view()


def telling_lines(section: Section, lines: list[str]) -> set[int]:
    chosen = _Digest(section, lines)
    chosen.view()
    return chosen.kept


class _Digest:
    def __init__(self, section: Section, lines: list[str]) -> None:
        self.section, self.lines, self.detail = section, lines, section.hint.detail
        self.bodies = [linekinds.body(line) for line in lines]
        self.skeletons = signals.skeletons(lines)
        self.kinds = linekinds.classify(lines, self.bodies, self.skeletons)
        self.at: dict[Kind, list[int]] = defaultdict(list)
        for index, kind in enumerate(self.kinds):
            self.at[kind].append(index)
        self.shapes: dict[str, str] = {}  # By skeleton.
        self.shown: dict[str, int] = {}  # Where each text is first shown.
        self.kept: set[int] = set()

    def view(self) -> Selection:
        count = len(self.lines)
        ends = [*range(min(count, _HEAD)), *range(max(0, count - _TAIL), count)]
        self.kept.update(at for at in ends if self.kinds[at] in _GROUPED or at in (0, count - 1))
        self.kept.update(self.at[Kind.EXACT], signals.matching(self.lines, signals.asked(self.section.context), 4))
        errors, plain = self._groups(Kind.ERROR), self._groups(Kind.PLAIN)
        self._errors(errors)
        self._examples(plain)
        groups = errors + plain + self._progress()
        self.kept.update(group[at] for group in groups for at in dates.odd([self.lines[at] for at in group]))
        self._totals()
        self._failures()
        self._traces()
        diagnostics, notes = Diagnostics(self.lines, self.bodies, self.kinds, self.at, self.detail).choose()
        self.kept |= diagnostics
        kept = selection.with_short_gaps_filled(self.lines, self.kept)
        self.shown = {self.bodies[at]: at for at in sorted(kept, reverse=True)}
        for group in groups:
            if self.at[Kind.FAILED] and self.lines[group[0]].startswith(("    ", ">   ")):
                continue  # A failing test's source, which an edit may quote.
            if sum(at not in kept for at in group) > 2 and len(_LETTERS.findall(self.lines[group[0]][:200])) > 1:
                times = TIME.findall(self.lines[group[-1]][:200])
                notes.setdefault(
                    group[0], f"1 of {len(group)} similar lines" + (f", last at {times[0]}" if times else "")
                )
        gaps = [Gap(start, stop, self._describe(start, stop)) for start, stop in selection.gaps(kept, count)]
        notes = {index: note for index, note in notes.items() if index in kept and gaps}
        cuts = selection.long_line_cuts(self.section, self.lines, kept)
        return Selection(gaps, cuts, notes, is_sparse=True, may_share_starts=True)

    def _describe(self, start: int, stop: int) -> str:
        kinds = self.kinds[start:stop]
        counts = [f"{count} {kind.value}" for kind in _COUNTED if (count := kinds.count(kind))]
        if counts:
            return ", ".join(counts)
        if all(self.shown.get(text, stop) < start for text in self.bodies[start:stop] if text):
            return "as above"
        return "stack frames" if set(kinds) - {Kind.BLANK} == {Kind.FRAME} else ""

    def _groups(self, kind: Kind) -> list[list[int]]:
        examples = {self.skeletons[at]: at for at in reversed(self.at[kind])}
        shapes = {key: _shape(self.lines[at]) for key, at in examples.items()}
        self.shapes |= shapes
        template = templates.merge(list(dict.fromkeys(shapes.values())))
        groups = defaultdict(list)
        for at in self.at[kind]:
            groups[template[shapes[self.skeletons[at]]]].append(at)
        return list(groups.values())

    def _variants(self, group: list[int]) -> list[int]:
        """The first line of each text, apart from times and addresses."""
        if len(group) == 1:
            return group
        firsts = {self.bodies[at]: at for at in reversed(group)}
        return sorted({_VOLATILE.sub("", self.bodies[at]): at for at in sorted(firsts.values(), reverse=True)}.values())

    def _unusual(self, group: list[int]) -> list[int]:
        return [group[at] for at in templates.unusual([self.bodies[at] for at in group])] if len(group) > 10 else []

    def _examples(self, groups: list[list[int]]) -> None:
        # A value can be rare among lines that start alike, though its own group is small.
        pools: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for group in groups:
            if len(group) == 1 or len(group) <= self._few(group[0]) * self.detail:
                self.kept.update({self.bodies[at]: at for at in reversed(group)}.values())
            else:
                self.kept.update(group[: max(1, int(self.detail))], self._unusual(group))
            if len(group) <= 10:
                pools[tuple(self.shapes[self.skeletons[group[0]]].split()[:4])] += group
        for pool in pools.values():
            self.kept.update(() if self.kept.issuperset(pool) else self._unusual(pool))

    def _few(self, at: int) -> float:
        """How many lines like this one are too few to be routine. Without a time or tag, they may be the answer."""
        line = self.lines[at]
        if self.bodies[at] != line.rstrip() or TIME.search(line[:200]):
            return 2
        if source.is_code(line):
            return math.inf
        return 8 if len(_LETTERS.findall(self.shapes[self.skeletons[at]])) > 1 else 60

    def _errors(self, groups: list[list[int]]) -> None:
        variants = [self._variants(group) for group in groups]
        few = [len(each) for each in variants if len(each) <= _ERROR_VARIANTS]
        most = (_ERROR_VARIANTS if sum(few) <= 4 * _ERROR_VARIANTS else 5) * self.detail
        for group, each in zip(groups, variants, strict=True):
            self.kept.update(each if len(each) <= most else [*each[:3], group[-1], *self._unusual(group)])
            self.kept.update(self._wordings(group) if len(group) > 1 else ())
            first = group[0]
            self.kept.update(at for at in range(max(0, first - _NEARBY), first) if self.kinds[at] is Kind.PLAIN)
            self.kept.update(self._following(first, _NEARBY))

    def _wordings(self, group: list[int]) -> Iterator[int]:
        """Failures are never told apart by template alone: any new word makes a new one."""
        seen: set[object] = set()
        for at in sorted({self.skeletons[at]: at for at in reversed(group)}.values()):
            if signals.is_failure(line := self.lines[at]):
                # Past a hundred, the letters of an id no longer count as a word.
                wording = (
                    frozenset(_WORD.findall(line.replace("\\n", " ")))
                    if len(seen) < 100
                    else self.shapes[self.skeletons[at]]
                )
                if wording not in seen:
                    seen.add(wording)
                    yield at

    def _following(self, at: int, count: int) -> Iterator[int]:
        """The next lines, and any indented ones that continue them."""
        for after in range(at + 1, min(len(self.lines), at + 15)):
            if self.kinds[after] is not Kind.PLAIN or (after > at + count and self.bodies[after][:1] not in " \t"):
                return
            yield after

    def _progress(self) -> list[list[int]]:
        groups = defaultdict(list)
        for at in self.at[Kind.PROGRESS]:
            word = re.search(r"[A-Za-z]+|\+", self.bodies[at])
            groups[word and word[0]].append(at)
        self.kept.update(at for group in groups.values() for at in group[: max(1, int(self.detail))])
        return list(groups.values())

    def _totals(self) -> None:
        """Every total. Of hundreds, one for each suite, only those that report trouble and the last."""
        totals = self.at[Kind.TOTAL]
        counted = [at for at in totals if not re.search(r" 0 passed; 0 failed", self.bodies[at])]
        if len(counted) > 60 * self.detail:
            counted = [at for at in counted if signals.is_error(self.lines[at])]
        self.kept.update(counted, totals[-1:])

    def _failures(self) -> None:
        """Every failing test's name, once, and what it printed that no other test did."""
        failed = self.at[Kind.FAILED]
        summed_up = {self.bodies[at].partition(" - ")[0] for at in failed if "::" in self.bodies[at]}
        seen: set[str] = set()
        compared: dict[str, str] = {}  # "As above" can only mean the nearest value of that name.
        for at in failed:
            early = re.fullmatch(r"(\S+::.*) (FAILED|ERROR)(?: +\[ *\d+%\])?", self.bodies[at][:800])
            if early and f"{early[2]} {early[1]}" in summed_up:
                continue
            self.kept.add(at)
            for near in self._output(at):
                text = self.bodies[near]
                side = _SIDE.match(text)
                if text not in seen or (side and compared[side[0]] != text):
                    seen.add(text)
                    self.kept.add(near)
                if side:
                    compared[side[0]] = text

    def _output(self, failed: int) -> Iterator[int]:
        reach = int(_FAILURE_LINES * self.detail)
        steps = (1, -1) if self.bodies[failed].lstrip().startswith(("--- FAIL", "(fail)")) else (1,)
        for step in steps:  # These runners print a test's output before its verdict.
            at, room = failed + step, reach
            while 0 <= at < len(self.lines) and self.kinds[at] not in _VERDICTS:
                says_why = self.bodies[at].startswith(("E  ", "> "))
                if self.kinds[at] in _GROUPED and (room > 0 or says_why):
                    yield at
                at, room = at + step, room - 1

    def _traces(self) -> None:
        """Each distinct stack trace: both ends, and the frames between that are not a library's."""
        seen: set[tuple[str, ...]] = set()
        reach = int(2 * self.detail)
        for _, run in groupby(enumerate(self.at[Kind.FRAME]), lambda pair: pair[1] - pair[0]):
            frames = self._frames([at for _, at in run])
            own = [frame for frame in frames if not any(_LIBRARY.search(self.bodies[at]) for at in frame)]
            chosen = (*frames[: reach + 1], *own[: 6 * reach], *own[-3 * reach :], frames[-1])
            kept = sorted({at for frame in chosen for at in frame})
            if (key := tuple(self.bodies[at] for at in kept)) not in seen:
                seen.add(key)
                around = (*range(max(0, kept[0] - 3), kept[0]), kept[-1] + 1)
                self.kept.update(kept, (at for at in around if self.kinds[at : at + 1] == [Kind.ERROR]))

    def _frames(self, trace: list[int]) -> list[list[int]]:
        """In Python, Go and Rust a frame goes on in a line that is indented further."""
        frames: list[list[int]] = []
        margin = 0
        for at in trace:
            text = self.bodies[at]
            indent = len(text) - len(text.lstrip())
            if frames and indent > margin:
                frames[-1].append(at)
            else:
                frames.append([at])
                margin = indent
        return frames


def _shape(line: str) -> str:
    """An access log ends with a referrer and a user agent: values, though they are made of words."""
    if line.rstrip().endswith('"') and " HTTP/" in line and line.count('"') >= 6:
        line = line.rsplit('"', 4)[0]
    return signals.shape(line[: selection.LONG_LINE])
