"""The folder for JSON: one value or many, whole or cut off, bare or inside strings, stray text or a Python repr."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from infold import markers
from infold.folders.kinds.data import decoding, gotest, notation, values
from infold.folders.kinds.data.pruning import Pruner, size
from infold.folders.kinds.data.values import Run, Stray
from infold.folders.protocol import Declined, Section, View

_SIGN = re.compile(r"""\{\s{0,80}+\\*+["']|=["'][^\n]{0,200}?\\n""")
_LIST = re.compile(r"""\ufeff?\s*+\[\s*+(?:["'\[]|-?\d[\d.]*+\s*+,)""")
_OPENS = re.compile(r"""[ \t]*+(?:["'{}\]]|\[\W|[\d.-]++,?$|.{1000})""", re.MULTILINE)
_PYTHON = re.compile(r"\s*+(?:\[\s*+)?\{\s*+'")
_MARKED = 3000  # A smaller lossless view goes without a marker, which would cost much of what it saves.
_HOW = 'Unfold with query="field:value" for whole records, or "field:*" for one field of all'
_LARGE = 100_000  # From here on, a lossless view is not built only to lose against a far smaller selection.
_FAR_TOO_BIG = 16  # Times the room. Past this, dropping boilerplate alone is not worth trying.


class JsonFolder:
    name = "json"

    def fold(self, section: Section) -> Iterator[View]:
        text = section.text
        if len(text) < 2 * _MARKED and decoding.is_view(text):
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
            yield gotest.view(pieces, section)
        elif section.may_omit and (view := selected(pieces, section, kind)):
            yield view
            if len(text) > max(_LARGE, 8 * len(view.text)):
                return
        lossless = notation.write(pieces)
        marked = is_python or (len(lossless) > _MARKED and decoding.is_view(lossless))
        heading = markers.marker(section.id, f"{kind}, complete") + "\n" if marked else ""
        yield View(heading + lossless, "lossless", partial(decoding.restores, lossless, pieces))


def _is_dense(text: str) -> bool:
    """A cheap test that spares a long log the full scan. JSON opens its lines, or fills very long ones."""
    step = len(text) // 16 + 1
    starts = [text.rfind("\n", max(at - 1000, 0), at) for at in range(0, len(text), step)]
    return len(text) < 4000 or sum(at < 0 or bool(_OPENS.match(text, at + 1)) for at in starts) > len(starts) / 3


def selected(pieces: list[Any], section: Section, kind: str, *, always: bool = False) -> View | None:
    """A view that omits, if there is anything to omit. `kind` tells the model what it is looking at."""
    pieces = _one_log(pieces)
    is_log = any(isinstance(piece, Run) and piece.separator == "\n" and len(piece.items) > 8 for piece in pieces)
    room = min(len(section.text) / 8, 12_000) + 1000 if is_log else min(max(len(section.text) / 6, 7000), 16_000)
    room *= section.hint.detail
    bulk = sum(map(size, pieces))
    for attempt in (bulk * 2, room) if room < bulk < room * _FAR_TOO_BIG else (room,):
        pruner = Pruner(section)
        pruned = pruner.pieces(pieces, attempt)
        if attempt == room and not pruner.omitted and not always:
            return None
        if len(text := notation.write(pruned)) <= room:
            break
    if not pruner.omitted and not always:
        return None
    says = kind + (f", in part. {_HOW}" if pruner.omitted else "")
    return View(f"{markers.marker(section.id, says)}\n{text}", "selection" if kind.startswith("JSON") else "rendering")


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
    last = len(pieces) - 1
    return all(
        isinstance(piece, Run)
        or (
            isinstance(piece, Stray)
            and (at == 0 or piece.text.lstrip(" \r").startswith("\n"))
            and (at == last or piece.text.endswith(("\n", "\ufeff")))
        )
        for at, piece in enumerate(pieces)
    )
