"""The folder for JSON: one value or many, whole or cut off, bare or inside strings, stray text or a Python repr."""

import re
from collections.abc import Iterator
from typing import Any

from infold.folders.kinds.data import checking, decoding, gotest, notation, summaries, values
from infold.folders.kinds.data.pruning import Pruner, size
from infold.folders.kinds.data.values import Run, Stray
from infold.folders.layouts import Fidelity, Layout, Rewriting, Whole
from infold.folders.protocol import Declined, Section

_SIGN = re.compile(r"""\{\s{0,80}+\\*+["']|=["'][^\n]{0,200}?\\n""")
_LIST = re.compile(r"""\ufeff?\s*+\[\s*+(?:["'\[]|-?\d[\d.]*+\s*+,)""")
_OPENS = re.compile(r"""[ \t]*+(?:["'{}\]]|\[\W|[\d.-]++,?$|.{1000})""", re.MULTILINE)
_PYTHON = re.compile(r"\s*+(?:\[\s*+)?\{\s*+'")
_MARKED = 3000  # A smaller lossless view goes without a marker, which would cost much of what it saves.
_LARGE = 100_000  # From here on, a lossless view is not built only to lose against a far smaller selection.
_FAR_TOO_BIG = 16  # Times the room. Past this, dropping boilerplate alone is not worth trying.


class JsonFolder:
    name = "json"

    def fold(self, section: Section) -> Iterator[Layout]:
        text = section.text
        if len(text) < 2 * _MARKED and decoding.is_view(text):
            yield Whole()
            return
        if not _LIST.match(text) and not (_SIGN.search(text, 0, 3000) and _is_dense(text)):
            raise Declined("no JSON near the start, or too little of it")
        is_python = bool(_PYTHON.match(text))
        kind = "Python values shown as JSON" if is_python else "JSON"
        source = values.from_python(text) if is_python else text
        pieces = values.pieces(source)
        if values.stray_share(pieces, source) > (0 if is_python else 0.5):
            raise Declined("mostly not JSON")

        if section.may_omit and gotest.recognises(pieces):
            yield gotest.layout(pieces, section)
        elif section.may_omit and (selection := selected(pieces, section, kind)):
            yield selection
            if len(text) > max(_LARGE, 8 * len(selection.body)):
                return
        yield _lossless(pieces, kind, is_python)


def selected(pieces: list[Any], section: Section, kind: str, *, always: bool = False) -> Rewriting | None:
    """A view that omits, if there is anything to omit. `kind` tells the model what it is looking at."""
    pieces = _one_log(pieces)
    room = _room(pieces, section)
    bulk = sum(map(size, pieces))
    # With ample room, only boilerplate goes. That may be enough.
    attempts = (bulk * 2, room) if room < bulk < room * _FAR_TOO_BIG else (room,)
    for attempt in attempts:
        pruner = Pruner(section)
        chosen = pruner.pieces(pieces, attempt)
        if attempt == room and not pruner.omitted and not always:
            return None
        body = notation.write(chosen)
        if len(body) <= room:
            break
    if not pruner.omitted and not always:
        return None

    def reads_back(view: str) -> bool:
        return checking.reads_back(view.partition("\n")[2], chosen, pieces, section.first_line)

    heading = f"{kind}, in part. {summaries.how_to_ask(section)}" if pruner.omitted else kind
    fidelity: Fidelity = "selection" if kind == "JSON" else "rendering"
    return Rewriting(heading, body, fidelity, reads_back)


def _lossless(pieces: list[Any], kind: str, is_python: bool) -> Rewriting:
    body = notation.write(pieces)
    is_marked = is_python or (len(body) > _MARKED and decoding.is_view(body))

    def reads_back(view: str) -> bool:
        return decoding.restores(view.partition("\n")[2] if is_marked else view, pieces)

    return Rewriting(f"{kind}, complete" if is_marked else "", body, "lossless", reads_back)


def _room(pieces: list[Any], section: Section) -> float:
    """In characters. A log gets less than a document, since its lines are more alike."""
    is_log = any(isinstance(piece, Run) and piece.separator == "\n" and len(piece.items) > 8 for piece in pieces)
    if is_log:
        return section.hint.detail * (min(len(section.text) / 8, 12_000) + 1000)
    return section.hint.detail * min(max(len(section.text) / 6, 7000), 16_000)


def _is_dense(text: str) -> bool:
    """A cheap test that spares a long log the full scan. JSON opens its lines, or fills very long ones."""
    if len(text) < 4000:
        return True
    step = len(text) // 16 + 1
    feeds = [text.rfind("\n", max(at - 1000, 0), at) for at in range(0, len(text), step)]
    like_json = [feed for feed in feeds if feed < 0 or _OPENS.match(text, feed + 1)]
    return len(like_json) > len(feeds) / 3


def _one_log(pieces: list[Any]) -> list[Any]:
    """JSON Lines with stray lines among them are one table, whose stray lines are rows of another kind."""
    runs = [piece for piece in pieces if isinstance(piece, Run)]
    if len(runs) < 2 or any(run.separator == "," for run in runs) or not _on_own_lines(pieces):
        return pieces
    items: list[Any] = []
    lines: list[tuple[int, int]] = []
    line = 0
    for piece in pieces:
        if isinstance(piece, Run):
            items += piece.items
            lines += piece.lines
            line = piece.lines[-1][1]
        else:
            strays = [(at, text) for at, text in enumerate(piece.text.split("\n"), line) if text.strip()]
            items += [Stray(text) for _, text in strays]
            lines += [(at, at) for at, _ in strays]
    return [Run(items, "\n", lines), Stray("\n")]


def _on_own_lines(pieces: list[Any]) -> bool:
    for at, piece in enumerate(pieces):
        if isinstance(piece, Run):
            continue
        if not isinstance(piece, Stray):
            return False
        starts_line = at == 0 or piece.text.lstrip(" \r").startswith("\n")
        ends_line = at == len(pieces) - 1 or piece.text.endswith(("\n", "\ufeff"))
        if not starts_line or not ends_line:
            return False
    return True
