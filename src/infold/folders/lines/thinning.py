"""Chooses the lines of a log, build or test run that stay in view. Real output mixes all three, so one rule serves.

Every plain line stays unless `routine` finds it routine. Of routine lines, an example stays with their count, and so
does any that holds an unusual value or was asked about. Passing tests are counted, and progress has an example.
"""

import re
from collections import defaultdict
from itertools import pairwise
from statistics import median

from infold.folders.layouts import Gap, Selection
from infold.folders.lines import changes, dates, diagnostics, errors, failures, routine, selection, signals, templates
from infold.folders.lines.linekinds import Kind
from infold.folders.lines.output import Output, Similar
from infold.folders.lines.owners import Owners
from infold.folders.protocol import Section

_HEAD, _TAIL = 2, 4  # Lines.
_LIST_START = 10  # Lines shown of a list that is too long to show.
_MOST_RECORDS = 10  # Of such a list, the records that stay whole for an error or a requested name in them.
_MOST_TIMES = 6  # Where a line recurs no more often than this, the view lists its times.
_MOST_TOTALS = 60
_MOST_LACKING = 60
_FEW_SKIPPED = 12
_SLOW_TEST = 1.0  # Seconds.
_COUNTED = (Kind.PASSED, Kind.SKIPPED, Kind.XFAILED, Kind.SUITE)
# These lines are not kept for a name in them, since a verdict or a diagnostic's list of places has that name too.
# Shown without their neighbours, they would seem to belong to another test or diagnostic.
_TOLD_ELSEWHERE = (Kind.START, Kind.DIAGNOSTIC, Kind.SNIPPET, Kind.LEAD)
_REQUEST_READ = 300  # Characters.
_SUPERLATIVE = re.compile(
    r"\b(?:best|worst|slow(?:est)?|peak|(?:max|min)imum|(?:fast|long|larg|bigg|small|high|low)est)\b"
)
_DURATION = re.compile(r"[(\[ ](\d{1,9}(?:\.\d+)?) ?(ms|s|sec)[)\]]?$")
_ACTIVITY = re.compile(r"(?:\S+[.\]]\S*: )?\W*+(?:\d\S*+\W*+)*+([A-Za-z]*)")  # After any name of a resource, or count.


def thin(section: Section, lines: list[str]) -> Selection:
    choice = _Choice(section, Output(lines))
    kept = selection.with_short_gaps_filled(lines, choice.kept)
    gaps = [Gap(start, stop, _holds(choice.output, start, stop)) for start, stop in selection.gaps(kept, len(lines))]
    for repeat in failures.repeats(choice.output, kept):
        gaps.append(repeat)
        kept.difference_update(range(repeat.start, repeat.stop))
    gaps.sort(key=lambda gap: gap.start)
    cuts = selection.long_line_cuts(section, lines, kept)
    notes = choice.notes(kept) if gaps else {}
    return Selection(gaps, cuts, notes, is_sparse=True, may_share_starts=True)


def telling_lines(section: Section, lines: list[str]) -> set[int]:
    """What would stay, for a caller that marks the gaps in its own way."""
    return _Choice(section, Output(lines)).kept


def _holds(output: Output, start: int, stop: int) -> str:
    kinds = output.kinds[start:stop]
    counts = [f"{kinds.count(kind)} {kind.value}" for kind in _COUNTED if kind in kinds]
    if Kind.FAILED in kinds:
        counts.append(f"{kinds.count(Kind.FAILED)} failed and named below")
    if Kind.DIAGNOSTIC in kinds:
        counts.append(f"{kinds.count(Kind.DIAGNOSTIC)} listed above")
    if counts:
        return ", ".join(counts)
    return "stack frames" if set(kinds) - {Kind.BLANK} == {Kind.FRAME} else ""


class _Choice:
    def __init__(self, section: Section, output: Output) -> None:
        self.output = output
        self.kept: set[int] = set()
        self._detail = section.hint.detail
        self._request = section.context.request[:_REQUEST_READ].lower()
        self._wants_extremes = bool(_SUPERLATIVE.search(self._request))
        self._thinned: list[Similar] = []  # The first line of each stands for the rest, and says how many they are.
        self._remarks: dict[int, str] = {}  # On an unusual line: how unusual it is.
        self._tallies: dict[int, str] = {}  # On the first of similar lines: how their values divide.

        named = signals.named(output.lines, section.context)
        asked = [index for index in named if output.kinds[index] not in _TOLD_ELSEWHERE]
        self.kept.update(output.of_kind(Kind.EXACT))
        is_overflowing = self._keep_facts_and_examples()
        self._keep_progress()
        self._keep_verdicts()
        self.kept.update(failures.failed_tests(output, self._detail), failures.traces(output, self._detail))
        chosen = diagnostics.choose(output, self._detail)
        self.kept = (self.kept - chosen.implied) | chosen.kept
        self.kept.update(asked, self._ends())
        self._places = chosen.notes

        owners = Owners(output)
        if is_overflowing:
            for index in [*asked, *output.of_kind(Kind.ERROR)][:_MOST_RECORDS]:
                self.kept.update(owners.record_around(index))
        self.kept |= owners.of(self.kept)

    def notes(self, kept: set[int]) -> dict[int, str]:
        """What to say after some of the lines that are shown in the end."""
        notes = dict(self._places)
        for group in self._thinned:
            if kept.issuperset(group):
                continue
            notes[group[0]] = self._count(group)
            for index in self._remarks.keys() & group:
                notes.setdefault(index, self._remarks[index])
        return {index: note for index, note in notes.items() if index in kept}

    def _count(self, group: Similar) -> str:
        lines = self.output.lines
        last_time = changes.when(lines[group[-1]], lines[group[0]])
        if last_time and len(group) <= _MOST_TIMES and len({self.output.bodies[index] for index in group}) == 1:
            times = [changes.when(lines[later], lines[earlier]) for earlier, later in pairwise(group)]
            return "also at " + ", ".join(filter(None, times))
        note = f"1 of {len(group)} similar lines"
        if last_time:
            note += f", last at {last_time}"
        return note + self._tallies.get(group[0], "")

    def _ends(self) -> list[int]:
        indexes = range(len(self.output.lines))
        near = [index for index in (*indexes[:_HEAD], *indexes[-_TAIL:]) if self.output.kinds[index] is Kind.PLAIN]
        return [*indexes[:1], *near, *indexes[-1:]]

    def _keep_facts_and_examples(self) -> bool:
        """Returns whether there were too many facts to keep them all."""
        output = self.output
        troubles = output.similar(Kind.ERROR)
        groups = [*troubles, *output.similar(Kind.PLAIN)]
        usual = routine.choose(output, groups, self._detail)
        is_usual = {index for group in usual for index in group}
        without_usual = [[index for index in group if index not in is_usual] for group in groups]
        facts = [group for group in without_usual if group]
        too_many = routine.overflow(output, facts, self._detail)
        overflowing = {group[0] for group in too_many}
        self.kept.update(index for group in facts if group[0] not in overflowing for index in group)
        self.kept.update(index for group in too_many for index in group[:_LIST_START])

        repeated_errors = []
        for group in (*usual, *too_many):
            if output.kinds[group[0]] is Kind.ERROR:
                repeated_errors.append(group)
            else:
                self._keep_example(group)
        self._keep_errors(repeated_errors)
        self.kept.update(index for group in troubles for index in errors.neighbours(output, group[0]))
        self._keep_rare_among_small(usual)
        return bool(too_many)

    def _keep_example(self, group: Similar) -> None:
        self._thinned.append(group)
        self.kept.update(group[: max(1, int(self._detail))])
        self._keep_odd_dates(group)
        survey = templates.survey([self.output.bodies[index] for index in group], self._wants_extremes)
        self._keep_unusual(group, changes.pauses([self.output.lines[index] for index in group]))
        self._keep_unusual(group, survey.unusual)
        self._tallies[group[0]] = "".join(f"; {tally}" for tally in survey.tallies)

    def _keep_unusual(self, group: Similar, remarks: dict[int, str]) -> None:
        for position, remark in remarks.items():
            self.kept.add(group[position])
            if remark:
                self._remarks[group[position]] = remark

    def _keep_odd_dates(self, group: Similar) -> None:
        self.kept.update(group[position] for position in dates.odd([self.output.lines[index] for index in group]))

    def _keep_rare_among_small(self, groups: list[Similar]) -> None:
        """A value can be rare among lines that start alike, though its own group is too small to show that."""
        pools: dict[tuple[str, ...], Similar] = defaultdict(list)
        for group in groups:
            if len(group) <= templates.TOO_FEW_TO_SURVEY:
                pools[tuple(self.output.shape(group[0]).split()[:4])] += group
        for pool in pools.values():
            survey = templates.survey([self.output.bodies[index] for index in pool])
            self.kept.update(pool[position] for position in survey.unusual)

    def _keep_errors(self, groups: list[Similar]) -> None:
        variants_by_group = [errors.variants(self.output, group) for group in groups]
        most = errors.most_variants(variants_by_group, self._detail)
        for group, variants in zip(groups, variants_by_group, strict=True):
            self.kept.update(errors.wordings(self.output, group))
            if len(variants) <= most:
                self.kept.update(variant[0] for variant in variants)
                self._thinned += variants
                self._keep_odd_dates(group)
            else:
                self.kept.update([variant[0] for variant in variants[:3]], group[-1:])
                self._keep_example(group)

    def _keep_progress(self) -> None:
        groups = defaultdict(list)
        for index in self.output.of_kind(Kind.PROGRESS):
            activity = _ACTIVITY.match(self.output.bodies[index], 0, 400)
            # What `configure` did not find is worth showing.
            found_nothing = self.output.bodies[index].endswith("... no")
            groups[activity[1] if activity else "", found_nothing].append(index)
        for (_, found_nothing), group in groups.items():
            if found_nothing and len(group) <= _MOST_LACKING:
                self.kept.update(group)
            self._thinned.append(group)
            self.kept.update(group[: max(1, int(self._detail))])
            self._keep_odd_dates(group)

    def _keep_verdicts(self) -> None:
        """Totals, tests that did not run if they are few or asked for, and passes that took unusually long."""
        output = self.output
        totals = [index for index in output.of_kind(Kind.TOTAL) if " 0 passed; 0 failed" not in output.bodies[index]]
        if len(totals) > _MOST_TOTALS * self._detail:  # So many that each suite must have printed its own.
            totals = [index for index in totals if signals.is_error(output.lines[index])]
        self.kept.update(totals, output.of_kind(Kind.TOTAL)[-1:])
        for kind, words in ((Kind.SKIPPED, ("skip", "ignored")), (Kind.XFAILED, ("xfail",))):
            is_few = kind is Kind.SKIPPED and len(output.of_kind(kind)) <= _FEW_SKIPPED
            if is_few or any(word in self._request for word in words):
                self.kept.update(output.of_kind(kind))
        self.kept.update(self._slowest_passes())

    def _slowest_passes(self) -> list[int]:
        seconds = {}
        for index in self.output.of_kind(Kind.PASSED):
            if found := _DURATION.search(self.output.bodies[index][-20:]):
                seconds[index] = float(found[1]) / (1000 if found[2] == "ms" else 1)
        ranked = sorted(seconds, key=seconds.__getitem__, reverse=True)
        if self._wants_extremes or not ranked:
            return ranked[:10]
        slow = max(_SLOW_TEST, 10 * median(seconds.values()))
        return [index for index in ranked[:3] if seconds[index] >= slow]
