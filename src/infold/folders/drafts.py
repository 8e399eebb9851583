"""Asks the folders for each section's views, has them rendered and verified, and joins them into drafts of a result."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from infold import markers, tokens
from infold.calls import numbering, reads, wrappers
from infold.calls.wrappers import Part
from infold.folders import renderer, sections, verifier
from infold.folders.kinds import prose
from infold.folders.kinds.data.notebooks import NotebookFolder
from infold.folders.layouts import Whole
from infold.folders.lines import source
from infold.folders.protocol import Context, Declined, Folder, Section, View

_MIN_SECTION = 200  # Characters.
_MIN_SAVING = 8  # Tokens, for a section's lossless view.
_MIN_OMITTED = 80  # Tokens, for one section. The router judges the sum.
_CLEANER = "terminal"  # This folder runs first, and the others fold its view.


@dataclass(frozen=True, slots=True)
class Draft:
    """A candidate for the view of a result, or of some of its parts."""

    parts: tuple[Part, ...]
    folders: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts)


class Drafts(NamedTuple):
    lossless: Draft
    omitting: Draft | None = None  # Only if it is smaller.


class _Offer(NamedTuple):
    """One folder's views of one section, which passed the verifier and are smaller than it."""

    lossless: View | None = None
    omitting: View | None = None


class Drafter:
    def __init__(self, context: Context, folders: Sequence[Folder], care: reads.Care, is_nested: bool = False) -> None:
        self._context = context
        self._care = care
        self._is_nested = is_nested
        self._cleaners = [folder for folder in folders if folder.name == _CLEANER]
        self._folders = [folder for folder in folders if folder.name != _CLEANER]
        self.notes: list[str] = []  # For `infold fold --explain`.

    def drafts(self, parts: Sequence[Part]) -> Drafts:
        pieces = [drafts for part in parts for drafts in self._of_part(part)]
        lossless = _joined([piece.lossless for piece in pieces])
        if not any(piece.omitting for piece in pieces):
            return Drafts(lossless)
        return Drafts(lossless, _joined([piece.omitting or piece.lossless for piece in pieces]))

    def _of_part(self, part: Part) -> Iterator[Drafts]:
        call = self._context.call
        if part.is_wrapper or len(part.text) < _MIN_SECTION:
            yield Drafts(Draft((part,)))
        elif self._care == "exact":
            yield self._of_exact(part)
        elif self._care == "mixed":
            yield from self._of_pieces(list(sections.around_hits(part.text, reads.search_patterns(call))), part)
        elif reads.may_print(call, part.text):
            self._note(_span_of(part), "kept exact, since it may be a file that the command was given")
            yield Drafts(Draft((part,)))
        elif prose.is_fetched_document(part.text, call):
            self._note(_span_of(part), "kept whole, since it is a document that was fetched")
            yield Drafts(Draft((part,)))
        elif reads.numbers_its_lines(call) and (bare := numbering.without_from_first(part.text)):
            yield self._of_numbered(part, bare)
        else:
            text, cleaners = self._cleaned(part)
            pieces = sections.split(text, reads.command_of(call) or "")
            yield from self._of_pieces([(piece, True) for piece in pieces], part, cleaners)

    def _of_exact(self, part: Part) -> Drafts:
        """Nothing of a file that may be edited is left out, but the pictures in a notebook."""
        plain = Draft((part,))
        folder = NotebookFolder()
        may_omit = self._context.allowance is not None and self._context.hint_for(folder.name).detail < math.inf
        try:
            offer = self._offer(folder, Section(part.text, self._context, part.first_line, may_omit))
        except Declined:
            return Drafts(plain)
        return _drafts_of(offer, plain, folder.name)

    def _of_pieces(
        self, pieces: list[tuple[str, bool]], part: Part, cleaners: tuple[str, ...] = ()
    ) -> Iterator[Drafts]:
        """Each piece is a text, and whether it may be folded."""
        line = part.first_line
        for text, may_fold in pieces:
            plain = Draft((Part(text, line),), cleaners)
            if may_fold and len(text) >= _MIN_SECTION:
                yield self._of_section(plain)
            else:
                yield Drafts(plain)
            line += text.count("\n")

    def _of_numbered(self, part: Part, bare: str) -> Drafts:
        """A log or data file from a read tool. Folders do not expect line numbers, and to drop them is to omit."""
        plain = Draft((part,))
        if self._context.allowance is None:
            return Drafts(plain)
        omitting = self._of_section(Draft((Part(bare, part.first_line),))).omitting
        if omitting is None:
            return Drafts(plain)
        notice = Part(renderer.notice(self._context.id, "shown without line numbers"), 0)
        return Drafts(plain, Draft((notice, *omitting.parts), omitting.folders))

    def _of_envelope(self, plain: Draft, head: str, inner: str, tail: str) -> Drafts:
        """A command's output inside one line of JSON. The other fields stay, and the output is folded by its kind."""
        id = self._context.id
        line = plain.parts[0].first_line
        drafter = Drafter(self._context, [*self._cleaners, *self._folders], self._care, is_nested=True)
        lossless, omitting = drafter.drafts(wrappers.split(inner))
        self.notes += [f"inside line {line}, {note}" for note in drafter.notes]
        opening = Part(head + renderer.notice(id, "this string follows, unescaped"), 0, is_wrapper=True)
        closing = Part(tail, 0, is_wrapper=True)

        def enclosed(draft: Draft) -> Draft:
            parts = [Part(renderer.inside_string(part.text, id, line), 0, part.is_wrapper) for part in draft.parts]
            return Draft((opening, *parts, closing), (*plain.folders, "envelope", *draft.folders))

        return Drafts(enclosed(lossless), enclosed(omitting) if omitting else None)

    def _cleaned(self, part: Part) -> tuple[str, tuple[str, ...]]:
        """The text as a terminal would show it, and the name of the folder that cleaned it, if any did."""
        if "\r" in part.text and "\x1b" not in part.text and source.may_be_quoted(part.text):
            return part.text, ()  # These carriage returns may be the file's own.
        for folder in self._cleaners:
            try:
                view = self._offer(folder, Section(part.text, self._context, part.first_line)).lossless
            except Declined:
                continue
            if view is not None and view.text.strip():  # Providers refuse an empty result.
                self._note(_span_of(part), f"cleaned by {folder.name}")
                return view.text, (folder.name,)
        return part.text, ()

    def _of_section(self, plain: Draft) -> Drafts:
        part = plain.parts[0]
        if not self._is_nested and (envelope := wrappers.opened(part.text)):
            return self._of_envelope(plain, *envelope)
        where = _span_of(part)
        if source.looks_like_source(part.text):
            self._note(where, "kept exact, since it looks like source code")
            return Drafts(plain)

        allowance = self._context.allowance
        may_omit = allowance is not None and len(part.text) > allowance.tokens
        for folder in self._folders:
            hint = self._context.hint_for(folder.name)
            is_stopped = hint.detail == math.inf
            section = Section(part.text, self._context, part.first_line, may_omit and not is_stopped, hint)
            try:
                offer = self._offer(folder, section)
            except Declined as why:
                self._note(where, f"{folder.name} declined: {why}")
                continue
            if offer.lossless or offer.omitting:
                self._note(where, f"taken by {folder.name}")
                return _drafts_of(offer, plain, folder.name)
            self._note(where, f"{folder.name} has no smaller view")
            if hint.detail > 1:
                may_omit = False  # The model has wanted more of this kind, so a later folder must not show less.
        return Drafts(plain)

    def _offer(self, folder: Folder, section: Section) -> _Offer:
        """The folder's first sound lossless view and its first sound omitting one."""
        lossless = omitting = None
        for layout in folder.fold(section):
            view = renderer.render(layout, section)
            if isinstance(layout, Whole):
                return _Offer(view, _worthwhile(None, omitting, section).omitting)
            if view.fidelity != "lossless" and (omitting or not section.may_omit):
                continue
            if fault := verifier.fault(view, section, layout, folder.name):
                self.notes.append(f"{folder.name}: a view was refused, since {fault}")
            elif view.fidelity == "lossless":
                lossless = _ending_like(view, section)
                break
            else:
                omitting = _ending_like(view, section)
        return _worthwhile(lossless, omitting, section)

    def _note(self, where: str, says: str) -> None:
        self.notes.append(f"{where}: {says}")


def _span_of(part: Part) -> str:
    last_line = part.first_line + part.text.count("\n", 0, len(part.text) - 1)
    return markers.span(part.first_line, last_line)


def _worthwhile(lossless: View | None, omitting: View | None, section: Section) -> _Offer:
    """A lossless view must beat the section, and an omitting one must beat both."""
    if lossless is None and omitting is None:
        return _Offer()
    size = tokens.count(section.text)
    if lossless is not None:
        lossless_size = tokens.count(lossless.text)
        if lossless_size <= size - _MIN_SAVING:
            size = lossless_size
        else:
            lossless = None
    if omitting is not None and tokens.count(omitting.text) > size - _MIN_OMITTED:
        omitting = None
    return _Offer(lossless, omitting)


def _drafts_of(offer: _Offer, plain: Draft, folder: str) -> Drafts:
    names = (*plain.folders, folder)
    lossless = plain
    if offer.lossless and offer.lossless.text != plain.text:
        lossless = Draft((Part(offer.lossless.text, 0),), names)
    if offer.omitting is None:
        return Drafts(lossless)
    return Drafts(lossless, Draft((Part(offer.omitting.text, 0),), names))


def _joined(drafts: list[Draft]) -> Draft:
    parts = [part for draft in drafts for part in draft.parts]
    names = dict.fromkeys(name for draft in drafts for name in draft.folders)
    return Draft(tuple(parts), tuple(names))


def _ending_like(view: View, section: Section) -> View:
    """What follows a section must still start a line."""
    if section.text.endswith("\n") and not view.text.endswith("\n"):
        return replace(view, text=view.text + "\n")
    return view
