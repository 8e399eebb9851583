"""A selection with many gaps. Only the first marker gives the id, which would be most of each gap's tokens."""

from collections.abc import Iterable, Mapping, Sequence

from infold import markers
from infold.folders.lines import runs, selection
from infold.folders.protocol import Section, View

GAPS_SAY = "unfold any gap"
_WORTH_A_GAP = 48  # Characters, indentation apart.
_LONG_START = 32  # Few lines are left, so a time or a level is not worth stating apart.


def fill(lines: Sequence[str], kept: Iterable[int]) -> set[int]:
    """The kept lines, and each gap that is cheaper to show than to mark."""
    filled = {index for index in kept if 0 <= index < len(lines)}
    for start, stop in list(selection.gaps(filled, len(lines))):
        if stop - start < 8 and sum(len(line.strip()) for line in lines[start:stop]) < _WORTH_A_GAP:
            filled.update(range(start, stop))
    return filled


def show(
    section: Section,
    lines: Sequence[str],
    kept: set[int],
    describe: selection.Describe | None = None,
    notes: Mapping[int, str] | None = None,
    may_hoist: bool = True,
) -> View:
    """A note, such as a count, goes in brackets at the end of its line."""
    notes = {index: note for index, note in (notes or {}).items() if index in kept}
    gaps = dict(selection.gaps(kept, len(lines)))
    shown: list[str] = []
    for index in sorted({*kept, *gaps}):
        if index in gaps:
            what = describe(index, gaps[index]) if describe else ""
            span = markers.span(section.first_line + index, section.first_line + gaps[index] - 1)
            shown.append(f"[infold {span}{': ' * bool(what)}{what}]")
        else:
            line = selection.clip(section, index, lines[index])
            shown.append(f"{line.rstrip()} [{notes[index]}]" if index in notes else line)
    hoisted = runs.hoist(shown, _LONG_START) if may_hoist else shown
    says = [f"{len(kept)} of {len(lines)} lines; {GAPS_SAY}" if gaps else "very long lines are cut"]
    says += ["[×N] counts lines of that form"] * any(note.startswith("×") for note in notes.values())
    says += [runs.DITTO_SAYS] * (hoisted != shown)
    return View(selection.join([markers.marker(section.id, "; ".join(says)), *hoisted], section.text), "rendering")
