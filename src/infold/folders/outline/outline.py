"""The view of an old result: its outcome, its structure and its most telling lines, each with where it stands.

    [infold ID: outline of this result's lines 1-60; unfold any for more. Add 686 for the file's line numbers]
    1-31:func endSession() error {
    14:    state, err := store.Load(input.SessionID)

It is a rendering. A row is a line of the original, after the lines that it stands for, as `unfold` counts them.
"""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from math import isinf
from operator import itemgetter

from infold import markers, tokens
from infold.calls import reads, wrappers
from infold.folders.lines import selection, source
from infold.folders.outline import outline_lines, outline_source
from infold.folders.outline.outline_lines import Row, Share
from infold.folders.outline.outline_source import Part
from infold.folders.protocol import Context, Folded
from infold.wire.model import Call

NAME = "outline"
LARGEST = 2_000_000  # Characters. A larger result keeps the view that it has.

# What each kind of row may take. Source gets more examples, since a model writes new code from the names in old code.
_SIGNATURES = Share(0.1, 240, 8000)
_IMPORTS = Share(0.05, 0, 1200, start=2000)
_SOURCE_EXAMPLES = Share(0.35, 0, 30_000, start=2000)
_TITLES = Share(0.04, 200, 1600)
_OUTCOME = Share(0.02, 240, 800)
_OTHER_EXAMPLES = Share(0.02, 0, 800, start=8000)

_GUTTER = re.compile(r" {0,9}(?:L|Line )?(\d{1,9})(?:[\t→:|-]|\r?$)")
_TELLS_OUTCOME = re.compile(r"<|Exit code|Process |Script (?!completed)|Found |The file ")
_ROUTINE = re.compile(r"\s*$|Process Group PGID|\w[\w ]*: \((?:none|empty)\)")


def outline(original: str, context: Context, known: Container[str] = frozenset()) -> Folded:
    """`known` holds names that the model sees elsewhere, so that a line earns no place by having one."""
    detail = context.hint_for(NAME).detail
    if context.allowance is None or isinf(detail) or len(original) > LARGEST or reads.is_exempt(context.call):
        return Folded(original, reason="it must stay whole")
    lines = selection.split(original)
    wrapped = _wrapper_lines(original)
    body, numbers = _without_gutter(["" if at in wrapped else line for at, line in enumerate(lines)])
    rows = _rows(body, context.call, detail, known)
    shifts = _shifts(numbers, rows)
    shown = [(at, f"(from here, {_shifted(shift)})") for at, shift in shifts if len(shifts) > 1]
    shown += [(row.first, row.text()) for row in rows]
    shown += [(at, lines[at]) for at, is_kept in wrapped.items() if is_kept]
    shown.sort(key=itemgetter(0))
    says = _says(len(lines), [shift for _, shift in shifts], bool(reads.files_read(context.call)))
    text = "\n".join([markers.marker(context.id, says), *(line for _, line in shown)])
    if len(text) * 3 > len(original) and tokens.count(text) > 0.8 * tokens.count(original):
        return Folded(original, reason="an outline would be little smaller")
    return Folded(text, omits=True, folders=(NAME,), reason="aged")


def likely_size(original_tokens: int, is_source: bool) -> int:
    """A guess at an outline's tokens, at no cost. It errs low, so that no outline is ruled out untried."""
    return 50 + (original_tokens // 5 if is_source else min(original_tokens // 12, 600))


def _says(count: int, shifts: Sequence[int | None], is_file: bool) -> str:
    if count == 1:
        return "excerpts; unfold for the whole"
    says = f"outline of this result's lines 1-{count}; unfold any for more"
    if len(shifts) == 1 and shifts[0] is not None:
        return f"{says}. {_shifted(shifts[0]).capitalize()}" if shifts[0] else says
    return f"{says}. Not file line numbers" if is_file or shifts else says


def _rows(body: Sequence[str], call: Call, detail: float, known: Container[str]) -> list[Row]:
    size = sum(map(len, body))
    paths = reads.files_read(call) + reads.files_changed(call)
    pieces = outline_lines.pieces(body)
    parts = outline_lines.hunks(body)
    hits = [] if parts else outline_lines.files_hit(body)
    if paths or parts or (not hits and source.looks_like_source("\n".join(body))):
        parts += hits + outline_source.definitions(body, paths)
        if any(path.endswith((".md", ".mdx")) for path in paths):
            parts += outline_lines.headings(body)
        rows = outline_lines.titles(body, parts, _SIGNATURES.of(size, detail))
        imports = (Part(at, at, at) for at in outline_source.imports(body))
        rows += outline_lines.titles(body, imports, _IMPORTS.of(size, detail))
        examples = _SOURCE_EXAMPLES
    else:
        rows = outline_lines.titles(body, hits or outline_lines.headings(body), _TITLES.of(size, detail))
        # A compiler's messages look like hits too, but in a search the word "error" reports nothing.
        if not (hits and (reads.search_patterns(call) or "pattern" in call.arguments)):
            rows += outline_lines.outcome(pieces, rows, _OUTCOME.of(size, detail))
        examples = _OTHER_EXAMPLES
    rows += outline_lines.examples(pieces, rows, known, examples.of(size, detail))
    return sorted(rows or pieces[:1])


def _wrapper_lines(original: str) -> dict[int, bool]:
    """The lines that are the client's, and whether each stays. A reminder stays whole: it may quote the user."""
    found = {}
    for index, part in enumerate(parts := wrappers.split(original)):
        if part.is_wrapper:
            lines = part.text.split("\n")
            if not lines[-1] or part is not parts[-1]:
                lines.pop()  # The rest of that line is the tool's.
            if index and not parts[index - 1].text.endswith("\n"):  # It starts on a line of the tool's.
                found[part.first_line - 1] = True
            is_tagged = False
            for at, line in enumerate(lines, part.first_line - 1):
                is_tagged = is_tagged or line.startswith("<")
                stays = _TELLS_OUTCOME.match(line) if index == 0 else not _ROUTINE.match(line)
                found.setdefault(at, is_tagged or bool(stays))
    return found


def _without_gutter(lines: list[str]) -> tuple[list[str], dict[int, int]]:
    """The lines without the numbers that a read put before them, and those numbers by line."""
    matches = {at: match for at, line in enumerate(lines) if (match := _GUTTER.match(line))}
    numbers = {}
    for _, group in groupby(matches, key=lambda at: int(matches[at][1]) - at):
        if len(run := list(group)) >= 3:  # Only numbers that count up with the lines are a gutter.
            texts = [lines[at][matches[at].end() :] for at in run]
            # After "12:", a space is the gutter's only if it cannot be indentation.
            space = min((len(text) - len(text.lstrip(" ")) for text in texts if text.strip()), default=0) == 1
            for at, text in zip(run, texts, strict=True):
                numbers[at] = int(matches[at][1])
                lines[at] = text[space and matches[at][0][-1] in ":|" :]
    return lines, numbers


def _shifts(numbers: dict[int, int], rows: Sequence[Row]) -> list[tuple[int, int | None]]:
    """Each row at which the step from the result's line numbers to the file's changes, and that step, if known."""

    def steps() -> Iterator[tuple[int, int | None]]:
        for row in rows:
            yield row.first, numbers[row.first] - row.first - 1 if row.first in numbers else None

    return [next(group) for _, group in groupby(steps(), key=lambda step: step[1])] if numbers else []


def _shifted(shift: int | None) -> str:
    if shift is None:
        return "the file's line numbers are not known"
    return f"{'add' if shift >= 0 else 'subtract'} {abs(shift)} for the file's line numbers"
