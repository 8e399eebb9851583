"""The view of an old result: its outcome, its structure and its most telling lines, each with where it stands.

    [infold ID: outline of this result's lines 1-60; unfold any for more. Add 686 for the file's line numbers]
    1-31:func endSession() error {
    14:    state, err := store.Load(input.SessionID)

It is a rendering. A row is a line of the original, after the lines that it stands for, as `unfold` counts them.
"""

import re
from collections.abc import Container, Sequence
from math import isinf
from operator import itemgetter

from infold import markers, tokens
from infold.calls import numbering, reads, wrappers
from infold.folders import renderer
from infold.folders.lines import source
from infold.folders.lines.splitting import split
from infold.folders.outline import essentials, outline_lines, outline_source, shifts
from infold.folders.outline.outline_lines import Row, Share
from infold.folders.outline.outline_source import Part
from infold.folders.protocol import Context, Folded
from infold.wire.model import Call

NAME = "outline"
LARGEST = 2_000_000  # Characters. A larger result keeps the view that it has.

# What each kind of row may take. Source gets more examples, since a model writes new code from the names in old code.
_FAILURES = Share(0.1, 1600, 4000)
_TOTALS = Share(0, 240, 240)
_SUBJECTS = Share(0.1, 600, 2400)
_HITS = Share(0.07, 360, 2000)
_SIGNATURES = Share(0.1, 240, 8000)
_IMPORTS = Share(0.05, 0, 1200, start=2000)
_SOURCE_EXAMPLES = Share(0.35, 0, 30_000, start=2000)
_TITLES = Share(0.04, 200, 1600)
_OUTCOME = Share(0.02, 240, 800)
_OTHER_EXAMPLES = Share(0.02, 0, 800, start=8000)

_TELLS_OUTCOME = re.compile(r"<|Exit code|Process |Script (?!completed)|Found |The file ")
_ROUTINE = re.compile(r"\s*$|Process Group PGID|\w[\w ]*: \((?:none|empty)\)")
_ROW = re.compile(r"(\d+)(?:-(\d+))?:…?(.*?)…?", re.DOTALL)


def outline(original: str, context: Context, known: Container[str] = frozenset()) -> Folded:
    """`known` holds names that the model sees elsewhere, so that a line earns no place by having one.

    A rules file gets an outline like any other file. The caller asks for one only if a later read shows it again.
    """
    detail = context.hint_for(NAME).detail
    must_stay = reads.is_exempt(context.call) and not reads.reads_rules(context.call)
    if context.allowance is None or isinf(detail) or len(original) > LARGEST or must_stay:
        return Folded(original, reason="it must stay whole")

    lines = split(original)
    wrapped = _wrapper_lines(original)
    output = ["" if index in wrapped else line for index, line in enumerate(lines)]
    is_search = reads.is_search(context.call)
    # A hit's number is part of what a search found, so it stays in its row.
    body, numbers = (output, {}) if is_search else numbering.without_runs(output)

    chooser = _Chooser(body, detail, known)
    remarks = chooser.choose(original, context.call, is_search)
    rows = sorted(chooser.rows)
    if not are_true([row.text() for row in rows], body):
        return Folded(original, reason="its outline did not read back")

    steps = shifts.of_rows(numbers, [row.first for row in rows])
    shown = [(index, f"(from here, {shifts.worded(shift)})") for index, shift in steps if len(steps) > 1]
    shown += [(row.first, row.text()) for row in rows]
    shown += [(index, lines[index]) for index, stays in wrapped.items() if stays]
    shown.sort(key=itemgetter(0))
    is_file = bool(reads.files_read(context.call)) and not is_search
    says = ". ".join([_says(len(lines), [shift for _, shift in steps], is_file), *filter(None, remarks)])
    text = renderer.notice(context.id, says) + "\n".join(line for _, line in shown)
    if len(text) * 3 > len(original) and tokens.count(text) > 0.8 * tokens.count(original):
        return Folded(original, reason="an outline would be little smaller")
    return Folded(text, omits=True, folders=(NAME,), reason="aged")


def likely_size(original_tokens: int, is_source: bool) -> int:
    """A guess at an outline's tokens, at no cost. It errs low, so that no outline is ruled out untried."""
    if is_source:
        return 50 + original_tokens // 5
    return 50 + min(original_tokens // 12, 600)


def are_true(rows: Sequence[str], lines: Sequence[str]) -> bool:
    """Whether each row quotes the lines that it names. Spacing may differ, since a signature's lines are joined."""
    squeezed = ["".join(outline_lines.as_seen(line).split()) for line in lines]
    for row in rows:
        parts = _ROW.fullmatch(row)
        if parts is None:
            return False
        first, last = int(parts[1]), int(parts[2] or parts[1])
        if not 1 <= first <= last <= len(lines) or "".join(parts[3].split()) not in "".join(squeezed[first - 1 : last]):
            return False
    return True


class _Chooser:
    """Gathers the rows, the most essential first. Each kind has a budget of its own, so none crowds out another."""

    def __init__(self, body: Sequence[str], detail: float, known: Container[str]) -> None:
        self.rows: list[Row] = []
        self._remarks: list[str] = []
        self._body = body
        self._size = sum(map(len, body))
        self._detail = detail
        self._known = known
        self._pieces = outline_lines.pieces(body)

    def choose(self, original: str, call: Call, is_search: bool) -> list[str]:
        """Returns what the marker must add."""
        hunks = outline_lines.hunks(self._body)
        files_hit = [] if hunks else essentials.files_hit(self._body)
        if is_search and not hunks:
            self._add_hits(files_hit)
        else:
            self._add_output(original, call, hunks, files_hit)
        self.rows = self.rows or self._pieces[:1]
        return self._remarks

    def _add_output(self, original: str, call: Call, hunks: list[Part], files_hit: list[Part]) -> None:
        paths = reads.files_read(call) + reads.files_changed(call)
        commits = essentials.commits(self._body) if reads.is_shell(call) else []
        self._add_commits(commits)
        if reads.is_shell(call):
            self._add_verdicts()

        reads_file = bool(paths) and reads.care_of(call, len(original))[0] != "open"
        if hunks or reads_file or (not files_hit and source.looks_like_source("\n".join(self._body))):
            self._add_source(hunks + files_hit, paths)
        elif not commits:
            self._remarks.append(essentials.statistics(original))
            self._add_titles(files_hit or outline_lines.headings(self._body), _TITLES)
            self.rows += outline_lines.outcome(self._pieces, self.rows, self._budget(_OUTCOME))
            self._add_examples(_OTHER_EXAMPLES)

    def _add_hits(self, files_hit: list[Part]) -> None:
        """One for each file comes first, and stands for that file's lines."""
        budget = self._budget(_HITS)
        hits = essentials.hits(self._body)
        self.rows += outline_lines.titles(self._body, files_hit, budget)
        self.rows += outline_lines.quoted(self._body, hits, self.rows, budget)
        self._add_examples(_OTHER_EXAMPLES)

        in_view = {row.line for row in self.rows}
        if any(self._body[hit[-1]].rstrip() not in in_view for hit in hits):
            self._remarks.append(f"Some of {len(hits)} hits")
        if any(essentials.is_numbered_hit(row.line) for row in self.rows):
            self._remarks.append("A row's second number is the file's")

    def _add_commits(self, commits: list[Part]) -> None:
        """In the log's order and with none skipped, or a commit between two rows would seem not to exist."""
        budget = self._budget(_SUBJECTS)
        for count, commit in enumerate(commits):
            rows = outline_lines.titles(self._body, [commit], budget)
            if not rows:
                self._remarks.append(f"The first {count} of {len(commits)} commits")
                break
            self.rows += rows

    def _add_verdicts(self) -> None:
        failed, totals = essentials.verdicts(self._body)
        failures = self._add_lines(failed, _FAILURES)
        self._add_lines(totals[::-1], _TOTALS)
        if failures < len(failed):
            self._remarks.append(f"{failures} of {len(failed)} lines that name a failed test")

    def _add_lines(self, indexes: list[int], share: Share) -> int:
        rows = outline_lines.quoted(self._body, ([index] for index in indexes), [], self._budget(share))
        self.rows += rows
        return len(rows)

    def _add_source(self, parts: list[Part], paths: Sequence[str]) -> None:
        parts = parts + outline_source.definitions(self._body, paths)
        if any(path.endswith((".md", ".mdx")) for path in paths):
            parts += outline_lines.headings(self._body)
        self._add_titles(parts, _SIGNATURES)
        self._add_titles([Part(index, index, index) for index in outline_source.imports(self._body)], _IMPORTS)
        self._add_examples(_SOURCE_EXAMPLES)

    def _add_titles(self, parts: list[Part], share: Share) -> None:
        self.rows += outline_lines.titles(self._body, parts, self._budget(share))

    def _add_examples(self, share: Share) -> None:
        self.rows += list(outline_lines.examples(self._pieces, self.rows, self._known, self._budget(share)))

    def _budget(self, share: Share) -> outline_lines.Budget:
        return share.of(self._size, self._detail)


def _says(count: int, steps: Sequence[int | None], is_file: bool) -> str:
    if count == 1:
        return "excerpts; unfold for the whole"
    says = f"outline of this result's {markers.span(1, count)}; unfold any for more"
    if steps == [0]:
        return says
    if len(steps) == 1 and steps[0] is not None:
        return f"{says}. {shifts.worded(steps[0]).capitalize()}"
    return f"{says}. Not file line numbers" if is_file or steps else says


def _wrapper_lines(original: str) -> dict[int, bool]:
    """The lines that are the client's, and whether each stays. A reminder stays whole: it may quote the user."""
    found = {}
    parts = wrappers.split(original)
    for index, part in enumerate(parts):
        if not part.is_wrapper:
            continue
        lines = part.text.split("\n")
        if not lines[-1] or part is not parts[-1]:
            lines.pop()  # The rest of that line is the tool's.
        is_header = index == 0
        if not is_header and not parts[index - 1].text.endswith("\n"):  # It starts on a line of the tool's.
            found[part.first_line - 1] = True

        is_tagged = False
        for at, line in enumerate(lines, part.first_line - 1):
            is_tagged = is_tagged or line.startswith("<")
            matters = _TELLS_OUTCOME.match(line) if is_header else not _ROUTINE.match(line)
            found.setdefault(at, is_tagged or bool(matters))
    return found
