"""Shortens one long string of a selection: a field of many records to its opening, and a log to its telling lines."""

import re
from dataclasses import replace
from itertools import accumulate

from infold.folders.kinds import logs, prose
from infold.folders.kinds.data.values import quote
from infold.folders.lines import selection, signals, source, thinning
from infold.folders.lines.splitting import MOST_LINES
from infold.folders.protocol import Section
from infold.wire.model import Call

_OPENING = 240  # Characters.
_WORTH_A_COUNT = 80
_FEWEST_LINES = 20
_SENTENCE = re.compile(r"(?<=[.!?] )|(?<=[。！？])")


def clipped(text: str) -> str | None:
    """The opening sentences, and any later one that reports trouble, as JSON strings with counts between them."""
    sentences: list[str] = []
    kept = {0}
    for line in text.splitlines(keepends=True):
        parts = [part for part in _SENTENCE.split(line) if part]
        if signals.is_error(line):  # A failure's message is its whole line, unless that is a paragraph.
            is_short = len(line) <= 4 * _OPENING
            kept.update(at for at, part in enumerate(parts, len(sentences)) if is_short or signals.is_error(part))
        sentences += parts
    kept.update(at for at, length in enumerate(accumulate(map(len, sentences))) if length <= _OPENING)

    shown: list[str] = []
    position = 0
    for start, stop in selection.gaps(kept, len(sentences)):
        length = sum(map(len, sentences[start:stop]))
        if length > _WORTH_A_COUNT:
            shown += [quote("".join(sentences[position:start])), f"…{length} more characters"]
            position = stop
    if not shown:
        return None
    if position < len(sentences):
        shown.append(quote("".join(sentences[position:])))
    return " ".join(shown)


def thinned(text: str, room: float, section: Section, is_written: bool) -> str | None:
    """A log or a very long page. Source code and patches stay whole, and so does what a person wrote."""
    lines = text.split("\n")
    if not _FEWEST_LINES < len(lines) < MOST_LINES or source.may_be_quoted(f"\n{text}"):
        return None
    is_very_long = len(text) > prose.WHOLE_UP_TO
    if logs.kind_of(text, Call()).folder and (is_very_long or not is_written):
        shorter = selection.unnumbered(lines, thinning.telling_lines(replace(section, text=text), lines))
    elif is_very_long and prose.is_prose(lines):
        shorter = prose.shorten(text, room, signals.asked(section.context))
    else:
        return None
    return shorter if len(shorter) < 0.7 * len(text) else None
