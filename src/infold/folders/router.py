"""Chooses the view of one whole result.

The client's wrappers are set aside, the rest is cut into sections, and each section goes to the first folder that
does not decline it. That gives two drafts: the best lossless one, and one that omits. Repeats are replaced in both,
and the second is used only if it beats the first by more than a fetch is expected to cost.
"""

from collections.abc import Sequence
from dataclasses import replace

from infold import markers, tokens
from infold.calls import reads, wrappers
from infold.folders import renderer
from infold.folders.drafts import Drafter
from infold.folders.kinds.blobs import BlobFolder
from infold.folders.kinds.commits import CommitsFolder
from infold.folders.kinds.data.json import JsonFolder
from infold.folders.kinds.data.table import TableFolder
from infold.folders.kinds.data.xml import XmlFolder
from infold.folders.kinds.data.yaml import YamlFolder
from infold.folders.kinds.diffs import DiffFolder
from infold.folders.kinds.html import HtmlFolder
from infold.folders.kinds.listings import ListingFolder
from infold.folders.kinds.logs import BuildFolder, LogFolder, TestsFolder
from infold.folders.kinds.paths import PathsFolder
from infold.folders.kinds.polling import PollingFolder
from infold.folders.kinds.prose import ProseFolder
from infold.folders.kinds.search import SearchFolder
from infold.folders.kinds.snapshots import SnapshotFolder
from infold.folders.kinds.terminal import TerminalFolder
from infold.folders.kinds.trees import TreeFolder
from infold.folders.protocol import Context, Folded, Folder, Shown
from infold.folders.repeats import headers, repeats, reports
from infold.folders.unfold.unfolding import PAGE_TOKENS

MIN_SIZE = 300  # Characters. A marker alone takes a third of that.
MAX_SIZE = 12_000_000  # Characters: several times any model's window.
_MIN_SAVING = 15  # Tokens.
_MIN_SHARE = 0.01
_UNMARKED = 1000  # Characters. A longer view needs a marker, or it could be taken for an original and folded again.


def built_in() -> list[Folder]:
    """In the order in which they are asked: strict formats first, since the last ones take almost anything."""
    return [
        TerminalFolder(),
        JsonFolder(),
        HtmlFolder(),
        XmlFolder(),
        SnapshotFolder(),
        YamlFolder(),
        CommitsFolder(),
        DiffFolder(),
        ListingFolder(),
        TreeFolder(),
        PollingFolder(),
        TestsFolder(),
        BuildFolder(),
        BlobFolder(),
        SearchFolder(),
        TableFolder(),
        PathsFolder(),
        ProseFolder(),
        LogFolder(),
    ]


def fold(original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder]) -> Folded:
    if len(original) > MAX_SIZE:
        return Folded(original, reason=f"larger than {MAX_SIZE:,} characters")
    if markers.ids_in(original):
        return Folded(original, reason="already folded, or unfolded on request")
    care, why = reads.care_of(context.call, len(original))
    if care == "exempt":
        return reports.without_repeat(original, context, shown) or Folded(original, reason=f"exempt: {why}")

    unwrapped = headers.unwrapped(original, context.call)
    folded = _of_output(original, context, shown, folders, must_omit=unwrapped is not None)
    if unwrapped is None or folded.omits:
        return _with_wrappers(headers.shortened(folded.text, original, context.call), folded)
    # Its lines are not the original's, which a marker would have to count, so this view omits nothing.
    folded = _of_output(unwrapped, replace(context, allowance=None), shown, folders)
    return _with_wrappers(folded.text, replace(folded, text=original))


def _with_wrappers(text: str, folded: Folded) -> Folded:
    """`text` is the view with its client's wrappers shortened, if they could be."""
    if text == folded.text:
        return folded
    names = (*folded.folders, headers.NAME)
    return replace(folded, text=text, folders=names, reason=_reason(folded.omits, names))


def _reason(omits: bool, names: Sequence[str]) -> str:
    return f"{'omitted' if omits else 'lossless'}: {', '.join(names)}"


def _of_output(
    original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder], must_omit: bool = False
) -> Folded:
    """With `must_omit` the caller has no use for a lossless view, so work stops once no other can come of it."""
    if len(original) < MIN_SIZE:
        return Folded(original, reason="too small")
    if must_omit and context.allowance is None:
        return Folded(original)
    care, why = reads.care_of(context.call, len(original))
    drafter = Drafter(context, folders, care)
    whole, brief = drafter.drafts(wrappers.split(original))
    if must_omit and brief is None:
        return Folded(original)
    notes = (f"kept exact: {why}", *drafter.notes) if why else tuple(drafter.notes)
    referred = repeats.refer(whole.parts, original, context, shown)
    text = referred.text
    if text == original and brief is None:
        return Folded(original, reason=f"exact: {why}" if why else "no smaller view", notes=notes)

    draft, size, full_size = whole, tokens.count(text), tokens.count(original)
    if brief is not None and context.allowance is not None:
        shorter = repeats.refer(brief.parts, original, context, shown)
        saving = size - tokens.count(shorter.text)
        fetched = min(full_size, PAGE_TOKENS)  # A larger original comes back a page at a time.
        price = round(context.allowance.tokens + context.allowance.share * fetched)
        notes += (f"omitting saves {saving} tokens, and a fetch is expected to cost {price}",)
        if saving > price:
            draft, referred, text, size = brief, shorter, shorter.text, size - saving
    names = draft.folders + referred.folders
    if len(text) > _UNMARKED and not markers.ids_in(text):
        head = len(draft.parts[0].text) if draft.parts[0].is_wrapper else 0
        notice = renderer.notice(context.id, "compacted, nothing omitted")
        text, size = text[:head] + notice + text[head:], size + tokens.count(notice)
    if full_size - size < max(_MIN_SAVING, _MIN_SHARE * full_size):
        return Folded(original, reason="no view is clearly smaller", notes=notes)
    omits = draft is brief
    return Folded(text, omits, names, referred.keys, _reason(omits, names), notes)
