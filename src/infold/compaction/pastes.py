"""Which part of a user's turn was pasted, and the excerpts that stand for pastes and for bulky results.

Pastes are told from prose by their form alone, so this holds in any language.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from infold import markers, tokens
from infold.folders.lines.signals import is_error, shape

Keep = Callable[[str], str]  # Puts an original aside for the store, and returns its id.

_PASTE_TOKENS = 150  # Below this, a marker and the lines kept around it save too little.
_SENTENCES_TOKENS = 1500  # People number, indent and quote their own sentences, so only this many of them are a paste.
_EDGE = 160  # Characters shown from each end of a line that is itself bulk.
_ERRORS_SHOWN = 3
_REPEATS = 4
# List items and orders look as alike as log lines do, but people write them.
_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)]|(?i:never|always|don't|do not)) ")
_STAMPED = re.compile(r"\W{0,2}\d[\d/.-]*[T ]?\d*:\d\d|[A-Z][a-z]{2} +\d+ \d\d:|\S+:\d+[:-]")  # A time or a place.
_MACHINE = re.compile(rf"""\t|  |[{{}}\[\]<"$+@|]|{_STAMPED.pattern}|.*[{{}};]\s*$""")
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{4}")


def without_pastes(text: str, keep: Keep) -> str:
    """The text with a marker for the inside of each pasted log, listing or piece of code."""
    if len(text) < _PASTE_TOKENS:
        return text
    lines = text.split("\n")
    shown = []
    at = 0
    for pasted, group in groupby(_pasted(lines)):
        run = range(at, at + len(list(group)))
        at = run.stop
        whole = "\n".join(lines[run.start : run.stop])
        if pasted and _is_bulk(whole) and not markers.ids_in(whole):
            whole = _excerpt(lines, run, keep(text), edge=1)
        shown.append(whole)
    return "\n".join(shown)


def shortened(text: str, limit: int, keep: Keep) -> str:
    """A tool's output in about `limit` tokens: its two ends and its errors, with a marker for the rest."""
    if len(text) <= limit or tokens.count(text) <= limit:
        return text
    lines = text.split("\n")
    short = _excerpt(lines, range(len(lines)), keep(text), edge=max(1, limit // 60))
    return short if len(short) < len(text) else text


def _excerpt(lines: list[str], run: range, id: str, edge: int) -> str:
    filled = [at for at in run if lines[at].strip()]
    errors = [at for at in filled if is_error(lines[at][:1000])][-_ERRORS_SHOWN:]
    chosen = {*filled[:edge], *filled[-edge:], *errors}
    shown = []
    for visible, group in groupby(run, chosen.__contains__):
        span = list(group)
        if visible:
            shown += [_ends(lines[at], at + 1, id) for at in span]
        elif sum(len(lines[at]) for at in span) > _EDGE / 2:
            shown.append(markers.gap(id, span[0] + 1, span[-1] + 1))
        else:
            shown += [lines[at] for at in span]
    return "\n".join(shown)


def _ends(line: str, number: int, id: str) -> str:
    if len(line) <= 3 * _EDGE:
        return line
    return f"{line[:_EDGE]}\n{markers.gap(id, number, number, 'its middle')}\n{line[-_EDGE:]}"


def _pasted(lines: list[str]) -> list[bool]:
    """Whether each line looks pasted."""
    openings = [" ".join(shape(line[:80]).split()[:3]) for line in lines]
    repeats = Counter(openings)
    fences = [at for at, line in enumerate(lines) if line.lstrip().startswith("```")]
    fenced = {at for first, last in zip(fences[::2], fences[1::2], strict=False) for at in range(first, last + 1)}
    flags: list[bool] = []
    for at, line in enumerate(lines):
        follows_paste = at > 0 and flags[-1]
        if at in fenced:
            flags.append(True)
        elif not line.strip():
            flags.append(follows_paste)
        elif _ITEM.match(line):
            flags.append(False)
        else:
            is_templated = repeats[openings[at]] >= _REPEATS and "#" in openings[at]
            follows_prose = at > 0 and not follows_paste and bool(lines[at - 1].strip())
            is_wrapped = follows_prose and line.startswith("  ")
            flags.append(is_templated or not _is_prose(line.strip() if is_wrapped else line))
    return flags


def _is_bulk(text: str) -> bool:
    size = tokens.count(text)
    if _PASTE_TOKENS <= size < _SENTENCES_TOKENS:
        return sum(len(line) for line in text.split("\n") if _is_sentence(line)) < len(text) / 2
    return size >= _PASTE_TOKENS


def _is_sentence(line: str) -> bool:
    if _STAMPED.match(line[:400]):
        return False
    return _most_in_a_row(_are_plain(line)) >= 5 or bool(_UNSPACED.search(line))


def _is_prose(line: str) -> bool:
    """Mostly plain words, three in a row, or a script without spaces, in a line that no program would print."""
    if _MACHINE.match(line[:400]):
        return False
    plain = _are_plain(line)
    is_mostly_plain = plain.count(True) > plain.count(False)
    return is_mostly_plain or _most_in_a_row(plain) >= 3 or bool(_UNSPACED.search(line))


def _are_plain(line: str) -> list[bool]:
    """For each word, whether it is all letters."""
    words = [word.strip(".,:!?¿¡*") for word in line[:400].split()]
    return [word.isalpha() or all(map(_is_of_a_word, word)) for word in words]


def _is_of_a_word(character: str) -> bool:
    """A letter, an accent or vowel sign, an apostrophe or a hyphen."""
    return unicodedata.category(character)[0] in "LM" or character in "'’-"


def _most_in_a_row(flags: list[bool]) -> int:
    return max((len(list(run)) for flag, run in groupby(flags) if flag), default=0)
