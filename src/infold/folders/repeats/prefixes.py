"""Lines as a prefix and a body, so that the same text is known under another number, path or diff sign."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise

from infold.folders.repeats import numbers
from infold.memo import Memo, lazy

_PREFIX = re.compile(
    r"""\n(?:
      [ ]{0,8}\d{1,9}(?:\t|→|\|[ ])                                  # A numbered read.
    | \d{1,9}[:-](?!\d\d\b)                                          # A hit. A year or an hour is no line number.
    | (?=[^\s:.]{0,240}+\.)[^\s:]{1,240}?(?::\d{1,9}:|-\d{1,9}-)     # A hit after its path.
    |)""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"(\d+)\D*$")
_MARKER = re.compile(r"\[infold[ :]")
_HIT = re.compile(r"(?:L| +Line )?\d{1,9}[:-]|:|--\r?$")
_HUNK_STARTS = ("@@", "*** Add File", "*** Update File")
_DITTO = "…"
_DITTO_HEADING = "…="
_REMEMBERED = 1 << 17  # Characters of text whose lines are kept. An agent quotes a few recent results again and again.


class Lines:
    def __init__(self, raws: list[str], bodies: list[str]) -> None:
        self.raws = raws
        self.bodies = bodies  # Each line without its prefix.

    @lazy
    def unquotable(self) -> list[int]:
        """Markers, and the nothing that follows a final line feed."""
        found = [at for at, raw in enumerate(self.raws) if "[infold" in raw and _MARKER.search(raw)]
        if not self.raws[-1]:
            found.append(len(self.raws) - 1)
        return found

    @lazy
    def texts(self) -> list[str]:
        """Each body without the white space around it, as it would be quoted."""
        return list(map(str.strip, self.bodies))

    @lazy
    def sorted_texts(self) -> list[str]:
        return sorted(set(self.texts))

    def size(self, start: int, stop: int) -> int:
        """In characters, with the line feeds."""
        return self._offsets[stop] - self._offsets[start] + stop - start

    def prefix(self, at: int) -> str:
        return self.raws[at].removesuffix(self.bodies[at])

    def number(self, at: int) -> int | None:
        found = _NUMBER.search(self.prefix(at))
        return int(found[1]) if found else None

    def has_once(self, number: int) -> bool:
        """One result may show several files, each with a line of this number."""
        return self._number_counts[number] == 1

    def before_heading(self, start: int, stop: int) -> int:
        """Where a run must stop so as not to hide a path, or a shared start, that the lines after it stand under."""
        following = self.raws[stop : stop + 8]
        if not following:
            return stop
        backwards = reversed(range(start, stop))
        if any(line.startswith(_DITTO) for line in following) and not following[0].startswith(_DITTO_HEADING):
            return next((at for at in backwards if self.raws[at].startswith(_DITTO_HEADING)), stop)
        if _HIT.match(following[0]):
            return next((at for at in backwards if not _HIT.match(self.raws[at])), stop)
        return stop

    def series(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cuts the lines wherever a prefix is not the one that would come next."""
        cuts = [at for at in range(start + 1, stop) if self.prefix(at) != following(self.prefix(at - 1))]
        return pairwise([start, *cuts, stop])

    @lazy
    def _offsets(self) -> list[int]:
        return [0, *accumulate(map(len, self.raws))]

    @lazy
    def _number_counts(self) -> Counter[int]:
        prefixes = map(str.removesuffix, self.raws, self.bodies)
        return Counter([int(found[1]) for found in map(_NUMBER.search, prefixes) if found])


_RECENT: Memo[str, Lines] = Memo(_REMEMBERED)


def split(text: str) -> Lines:
    if len(text) > _REMEMBERED:
        return _split(text)
    return _RECENT.get(text) or _RECENT.put(text, _split(text), len(text))


def _split(text: str) -> Lines:
    """Lines whose numbers were thinned get them back, since a model reads them as numbered."""
    raws = text.split("\n")
    if numbers.is_thinned(text):
        raws = numbers.restored(raws)
        text = "\n".join(raws)
    bodies = _PREFIX.split(f"\n{text}")[1:]
    if "<content>\n" in text[:2000]:
        _take_space_after_colon(raws, bodies)
    if len(raws) > 1 and ("@@" in text or "*** " in text):
        _take_diff_signs(raws, bodies)
    return Lines(raws, bodies)


def following(prefix: str) -> str:
    """The prefix of the next line: the same, with its number one higher."""
    found = _NUMBER.search(prefix)
    if found is None:
        return prefix
    before = prefix[: found.start()]
    number = str(int(found[1]) + 1).zfill(len(found[1]))
    if before.isspace():  # Right-aligned: a longer number takes up the padding.
        before = before[len(number) - len(found[1]) :]
    return before + number + prefix[found.end(1) :]


def _take_space_after_colon(raws: list[str], bodies: list[str]) -> None:
    """OpenCode numbers lines as "12: ". Elsewhere that is a hit on an indented line."""
    for at, body in enumerate(bodies):
        if body != raws[at] and raws[at].endswith(f": {body[1:]}"):
            bodies[at] = body[1:]


def _take_diff_signs(raws: list[str], bodies: list[str]) -> None:
    in_hunk = False
    for at, raw in enumerate(raws):
        if in_hunk and raw.startswith(("+", "-", " ")):
            bodies[at] = raw[1:]
        elif raw:  # An empty line may be one of context, whose space was trimmed.
            in_hunk = raw.startswith(_HUNK_STARTS)
