"""What a built-in folder returns: a description of a view, as data.

The renderer turns a layout into text and writes its markers. The verifier then checks that text against the original.
An index counts a section's lines from 0.

    Selection   the section's own lines in their order, with gaps
    Regrouping  quotations from the lines, gathered under titles, such as hits under their file
    Rewriting   a notation of the folder's own, with a function that reads it back
    Whole       the section as it is
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Fidelity = Literal["lossless", "selection", "rendering"]


@dataclass(frozen=True, slots=True)
class Repeat:
    """Where the text of a gap is already in view."""

    start: int
    landmark: str  # From the title that those lines stand under. The reader finds the place by it.


@dataclass(frozen=True, slots=True)
class Gap:
    """The lines from `start` up to `stop`, which are left out."""

    start: int
    stop: int
    holds: str = ""  # Such as "87 passed".
    repeats: Repeat | None = None


@dataclass(frozen=True, slots=True)
class Cut:
    """The characters from `start` up to `stop` of one line, which are left out."""

    start: int
    stop: int
    holds: str = ""  # With nothing to say, the cut is an ellipsis. Another cut in its line must then have the marker.


@dataclass(frozen=True, slots=True)
class Selection:
    """Every line that is in no gap is kept."""

    gaps: Sequence[Gap]
    cuts: Mapping[int, Sequence[Cut]] = field(default_factory=dict)
    notes: Mapping[int, str] = field(default_factory=dict)  # Shown in brackets after their line.
    heading: str = ""  # What a marker above the first line says.
    is_sparse: bool = False  # There are many gaps, so only a marker at the top gives the id.
    may_share_starts: bool = False  # A start that many kept lines share may be stated once.
    heading_is_true: Callable[[], bool] = lambda: True  # Works out again any figures that `heading` states.


@dataclass(frozen=True, slots=True)
class Entry:
    """Quotations from some lines, set in a form such as `"{} ({} files)"`."""

    quotes: tuple[str, ...]
    sources: tuple[int, ...]  # The lines that hold the quotations, and those of its group's title.
    form: str = "{}"
    cuts: Sequence[Cut] = ()  # Of the text that the form gives.
    is_counted: bool = True  # The lines around a search hit are not.


@dataclass(frozen=True, slots=True)
class Group:
    """Entries under a title. Each quotation in the title must be in the sources of every entry."""

    title: Entry
    entries: Sequence[Entry]
    hidden: Sequence[int] = ()  # The line of each entry that is only counted.
    unfold: range | None = None  # Lines to ask for, where a query for the title would not find the hidden entries.


@dataclass(frozen=True, slots=True)
class Regrouping:
    heading: str
    parts: Sequence[Group | Entry]
    whole_lines: int = 0  # This many of the section's first lines stay as they are, above the heading.
    is_counted: bool = False  # The heading opens with "N of M", the entries shown and all entries.
    has_inline_groups: bool = False  # A group is one row, not a row for each entry.


@dataclass(frozen=True, slots=True)
class Rewriting:
    heading: str  # With none, the body must declare itself.
    body: str
    fidelity: Fidelity
    reads_back: Callable[[str], bool]  # Given the whole view, says whether it agrees with the section.
    lead: str = ""  # Text above the heading.


@dataclass(frozen=True, slots=True)
class Whole:
    """The section is of this folder's kind and is wanted as it is, so no later folder is asked."""


Layout = Selection | Regrouping | Rewriting | Whole


def whole_line(lines: Sequence[str], index: int) -> Entry:
    return Entry((lines[index],), (index,))
