"""Asks the folders for each section's views, and believes none of them unchecked."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from infold import markers, tokens
from infold.calls import reads, wrappers
from infold.calls.wrappers import Part
from infold.folders import sections
from infold.folders.lines import prefixes, source, sparse
from infold.folders.protocol import Context, Declined, Folder, Section, View

_MIN_SECTION = 200  # Characters.
_MIN_SAVING = 8  # Tokens, for a section's lossless view.
_MIN_OMITTED = 80  # Tokens, for one section. The router judges the sum.
_CLEANER = "terminal"  # This folder's view is not an end: it is what the others are given.
_DIFF_FOLDERS = ("diff", "commits")  # Only these know which files in a diff are generated.
_GAP = re.compile(r"\[infold \w+: unfold lines? (\d+)(?:-(\d+))?(?: for .*)?\]")


@dataclass(frozen=True, slots=True)
class Draft:
    parts: tuple[Part, ...]
    folders: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)


Drafts = tuple[Draft, Draft | None]  # The best lossless one, and a smaller one that omits, if there is one.


class Drafter:
    def __init__(self, context: Context, folders: Sequence[Folder], care: reads.Care, is_nested: bool = False) -> None:
        self._context, self._care, self._is_nested = context, care, is_nested
        self._cleaners = [folder for folder in folders if folder.name == _CLEANER]
        self._folders = [folder for folder in folders if folder.name != _CLEANER]
        self.notes: list[str] = []

    def drafts(self, parts: Sequence[Part]) -> Drafts:
        if self._care == "exact":
            return Draft(tuple(parts)), None
        return _joined([drafts for part in parts for drafts in self._of_part(part)])

    def _of_part(self, part: Part) -> Iterator[Drafts]:
        if part.is_wrapper or len(part.text) < _MIN_SECTION:
            yield Draft((part,)), None
            return
        cleaned: tuple[str, ...] = ()
        if self._care == "mixed":
            pieces = list(sections.around_hits(part.text, reads.search_patterns(self._context.call)))
        elif reads.may_print(self._context.call, part.text):
            self.notes.append(f"{_lines(part)}: kept exact, since it may be a file that the command was given")
            pieces = [(part.text, False)]
        elif reads.numbers_its_lines(self._context.call) and (bare := prefixes.without_numbers(part.text)):
            yield self._of_numbered(part, bare)
            return
        else:
            text, cleaned = self._cleaned(part)
            pieces = [(piece, True) for piece in sections.split(text, reads.command_of(self._context.call) or "")]
        line = part.first_line
        for text, may_fold in pieces:
            piece = Draft((Part(text, line),), cleaned)
            yield self._of_section(piece) if may_fold and len(text) >= _MIN_SECTION else (piece, None)
            line += text.count("\n")

    def _of_numbered(self, part: Part, bare: str) -> Drafts:
        """A log or data file from a read tool. Folders do not expect line numbers, and to drop them is to omit."""
        plain = Draft((part,))
        if self._context.allowance is None:
            return plain, None
        _, brief = self._of_section(Draft((Part(bare, part.first_line),)))
        notice = Part(markers.marker(self._context.id, "shown without line numbers") + "\n", 0)
        return plain, Draft((notice, *brief.parts), brief.folders) if brief else None

    def _of_envelope(self, plain: Draft, head: str, inner: str, tail: str) -> Drafts:
        """A command's output inside one line of JSON. The other fields stay, and the output is folded by its kind."""
        id, line = self._context.id, plain.parts[0].first_line
        opening = Part(f"{head}{markers.marker(id, 'this string follows, unescaped')}\n", 0, True)
        drafter = Drafter(self._context, [*self._cleaners, *self._folders], self._care, is_nested=True)
        whole, brief = drafter.drafts(wrappers.split(inner))
        self.notes += [f"inside line {line}, {note}" for note in drafter.notes]

        def enclosed(draft: Draft) -> Draft:
            ranges = rf"(\[infold {id}: [^]\n]*?unfold )(lines? [\d-]+)|(\(\+\d+, unfold )(lines? [\d-]+)"
            texts = (re.sub(ranges, rf"\1\3line {line} (its \2\4)", part.text) for part in draft.parts)
            texts = (text.replace(f"; {sparse.GAPS_SAY}", f"; unfold line {line} for any gap in it") for text in texts)
            parts = (Part(text, 0, part.is_wrapper) for text, part in zip(texts, draft.parts, strict=True))
            return Draft((opening, *parts, Part(tail, 0, True)), (*plain.folders, "envelope", *draft.folders))

        return enclosed(whole), enclosed(brief) if brief else None

    def _cleaned(self, part: Part) -> tuple[str, tuple[str, ...]]:
        if "\r" in part.text and "\x1b" not in part.text and source.may_be_quoted(part.text):
            return part.text, ()  # These carriage returns may be the file's own.
        for folder in self._cleaners:
            try:
                view, _ = self._views(folder, Section(part.text, self._context, part.first_line))
            except Declined:
                continue
            if view is not None and view.text.strip():  # Providers refuse an empty result.
                self.notes.append(f"{_lines(part)}: cleaned by {folder.name}")
                return view.text, (folder.name,)
        return part.text, ()

    def _of_section(self, plain: Draft) -> Drafts:
        part = plain.parts[0]
        if not self._is_nested and (envelope := wrappers.opened(part.text)):
            return self._of_envelope(plain, *envelope)
        if source.looks_like_source(part.text):
            self.notes.append(f"{_lines(part)}: kept exact, since it looks like source code")
            return plain, None
        allowance = self._context.allowance
        may_omit = allowance is not None and len(part.text) > allowance.tokens
        for folder in self._folders:
            hint = self._context.hint_for(folder.name)
            section = Section(part.text, self._context, part.first_line, may_omit and hint.detail < math.inf, hint)
            try:
                whole, brief = self._views(folder, section)
            except Declined as why:
                self.notes.append(f"{_lines(part)}: {folder.name} declined: {why}")
                continue
            self.notes.append(f"{_lines(part)}: taken by {folder.name}")
            names = (*plain.folders, folder.name)
            lossless, omitting = (Draft((Part(view.text, 0),), names) if view else None for view in (whole, brief))
            return lossless or plain, omitting
        return plain, None

    def _views(self, folder: Folder, section: Section) -> tuple[View | None, View | None]:
        """The folder's first sound lossless view and its first sound omitting one, each only if it is smaller."""
        whole = brief = None
        for view in folder.fold(section):
            if view.fidelity != "lossless" and (brief or not section.may_omit):
                continue
            if fault := _fault(view, section, folder):
                self.notes.append(f"{folder.name}: a view was refused, since {fault}")
            elif view.fidelity == "lossless":
                whole = _ending_like(view, section)
                break
            else:
                brief = _ending_like(view, section)
        if not whole and not brief:
            return None, None
        size = tokens.count(section.text)
        if whole and (smaller := tokens.count(whole.text)) <= size - _MIN_SAVING:
            size = smaller
        else:
            whole = None
        return whole, brief if brief and tokens.count(brief.text) <= size - _MIN_OMITTED else None


def _joined(pieces: list[Drafts]) -> Drafts:
    def join(drafts: list[Draft]) -> Draft:
        names = dict.fromkeys(name for draft in drafts for name in draft.folders)
        return Draft(tuple(part for draft in drafts for part in draft.parts), tuple(names))

    omits = any(brief for _, brief in pieces)
    return join([whole for whole, _ in pieces]), join([brief or whole for whole, brief in pieces]) if omits else None


def _ending_like(view: View, section: Section) -> View:
    """What follows a section must still start a line."""
    lacks_end = section.text.endswith("\n") and not view.text.endswith("\n")
    return replace(view, text=view.text + "\n") if lacks_end else view


def _fault(view: View, section: Section, folder: Folder) -> str:
    if view.fidelity == "lossless":
        return "" if view.restores is not None and view.restores() else "it does not decode to the original"
    if section.id not in markers.ids_in(view.text):
        return "no marker says what it leaves out"
    if folder.name not in _DIFF_FOLDERS and not sections.changed_lines(section.text) <= set(view.text.split("\n")):
        return "it leaves out changed lines of a diff"
    if view.fidelity == "selection" and _misquotes(view.text, section):
        return "its lines and gaps do not add up to the original"
    return ""


def _misquotes(view: str, section: Section) -> bool:
    """Judges plain selections of lines. One that regroups records or hits has other markers, and cannot be judged."""
    lines = section.text.removesuffix("\n").split("\n")
    at, is_wrong = 0, False
    for line in view.removesuffix("\n").split("\n"):
        if gap := _GAP.fullmatch(line):
            is_wrong |= int(gap[1]) != section.first_line + at
            at = int(gap[2] or gap[1]) - section.first_line + 1
        elif "[infold " in line:
            return False
        else:
            is_wrong |= lines[at : at + 1] != [line]
            at += 1
    return is_wrong or at != len(lines)


def _lines(part: Part) -> str:
    return markers.span(part.first_line, part.first_line + part.text.count("\n", 0, len(part.text) - 1))
