"""Typed edits to a request, and the one function that writes them into the client's own bytes.

Promise: every byte that no edit names goes out as it came, and no two edits overlap. A path starts at the object that
holds the history, as in `("messages", 4, "content", 0)`. Values are JSON, already written out.
"""

from collections.abc import Iterable
from operator import itemgetter

from msgspec import Struct

from infold.wire import jsontext
from infold.wire.jsontext import Patch, Path, Span
from infold.wire.request import Request


class Replace(Struct, frozen=True, gc=False):
    """Puts another value in the place of the one at `path`."""

    path: Path
    value: bytes


class Add(Struct, frozen=True, gc=False):
    """Gives the object at `path` one more member, as its last."""

    path: Path
    name: str
    value: bytes


class Splice(Struct, frozen=True, gc=False):
    """Takes the elements from `start` up to `stop` out of the array at `path`, and puts `values` there.

    With no values it only removes, and where `start` equals `stop` it only inserts.
    """

    path: Path
    start: int
    stop: int
    values: tuple[bytes, ...] = ()


Edit = Replace | Add | Splice


class Overlap(Exception):
    """Two edits name the same bytes, which is a fault in infold."""


def render(request: Request, edits: Iterable[Edit]) -> bytes:
    patches = sorted([_patch(request, edit) for edit in edits], key=itemgetter(0))
    reached = 0
    for (start, end), _ in patches:
        if start < reached:
            raise Overlap(f"two edits overlap at byte {start}")
        reached = end
    return jsontext.splice(request.body, patches)


def appending(request: Request, entries: Iterable[bytes]) -> Edit:
    """Adds entries at the end of the history."""
    history = request.wire.history
    if request.has_item_list:
        return Splice((history,), len(request.items), len(request.items), tuple(entries))
    opening = b'{"role":"user","content":%b}' % request.fields.raw(history)
    return Replace((history,), b"[%b]" % b",".join([opening, *entries]))


def removals(path: Path, indices: Iterable[int]) -> list[Splice]:
    """Removes these elements of one array. Neighbours go in one edit, since they share a comma."""
    edits: list[Splice] = []
    for index in sorted(indices):
        if edits and edits[-1].stop == index:
            edits[-1] = Splice(path, edits[-1].start, index + 1)
        else:
            edits.append(Splice(path, index, index + 1))
    return edits


def _patch(request: Request, edit: Edit) -> Patch:
    span = request.locate(edit.path)
    if isinstance(edit, Replace):
        return span, edit.value
    if isinstance(edit, Add):
        return _added(request.body, span, edit)
    return _spliced(span, request.elements(edit.path), edit)


def _added(body: bytes, holder: Span, edit: Add) -> Patch:
    brace = holder[1] - 1
    member = jsontext.dumps(edit.name) + b":" + edit.value
    if jsontext.is_empty(body, holder):
        return (brace, brace), member
    return (brace, brace), b"," + member


def _spliced(array: Span, elements: list[Span], edit: Splice) -> Patch:
    values = b",".join(edit.values)
    if edit.start == edit.stop:
        return _inserted(array, elements, edit.start, values)
    first, last = elements[edit.start][0], elements[edit.stop - 1][1]
    if values:
        return (first, last), values
    # One of the commas around the removed elements goes with them.
    if edit.stop < len(elements):
        last = elements[edit.stop][0]
    elif edit.start > 0:
        first = elements[edit.start - 1][1]
    return (first, last), b""


def _inserted(array: Span, elements: list[Span], index: int, values: bytes) -> Patch:
    if not elements or not values:
        return (array[1] - 1, array[1] - 1), values
    if index < len(elements):
        return (elements[index][0], elements[index][0]), values + b","
    return (elements[-1][1], elements[-1][1]), b"," + values
