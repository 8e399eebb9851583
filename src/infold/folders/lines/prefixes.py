"""Lines as a prefix and a body, so that the same text is known under another number, path or diff sign."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from infold import markers
from infold.memo import Memo, lazy

# Numbered reads ("  12\t", "12→", "12: ", "12| "), then search hits ("a/b.py:12:", "a/b.py-13-", "12:", "13-").
_PREFIX = re.compile(
    r"\n(?: {0,8}\d{1,9}(?:\t|→|\| )|\d{1,9}[:-](?!\d\d\b)"  # A year or an hour is not a line's number.
    r"|(?=[^\s:.]{0,240}+\.)[^\s:]{1,240}?(?::\d{1,9}:|-\d{1,9}-)|)"
)
_FIRST = re.compile(r" {0,8}0{0,8}1(\t|→|: |\| )")
_NUMBER = re.compile(r"(\d+)\D*$")
_NOT_TEXT = re.compile(r"\[infold[ :]")
_GAP = re.compile(r"\[infold (?:\w+: unfold )?lines? \d")
_HIT = re.compile(r"(?:L| +Line )?\d{1,9}[:-]|:|--\r?$")
_HUNK = ("@@", "*** Add File", "*** Update File")
_LANDMARK = 8  # Characters that make a line distinctive enough to be found by.
_RECENT = 100_000  # Characters.
_SPLIT: Memo[str, "Lines"] = Memo(_RECENT)


class Lines:
    def __init__(self, raws: list[str], bodies: list[str]) -> None:
        self.raws, self.bodies = raws, bodies
        self._offsets: list[int] = []

    @lazy
    def unquotable(self) -> list[int]:
        """Markers, and the nothing that follows a final line feed."""
        marked = [at for at, raw in enumerate(self.raws) if "[infold" in raw and _NOT_TEXT.search(raw)]
        return marked + [len(self.raws) - 1] * (not self.raws[-1])

    def size(self, start: int, stop: int) -> int:
        self._offsets = self._offsets or [0, *accumulate(map(len, self.raws))]
        return self._offsets[stop] - self._offsets[start] + stop - start

    def prefix(self, at: int) -> str:
        return self.raws[at][: len(self.raws[at]) - len(self.bodies[at])]

    def is_numbered(self, at: int) -> bool:
        return self._number(at) is not None

    def after_landmark(self, start: int, stop: int) -> int:
        """The line after the first distinctive one, if that comes soon and is not itself the bulk of the run."""
        for at in range(start, min(start + 4, stop)):
            if len(self.bodies[at].strip()) >= _LANDMARK:
                return at + 1 if len(self.bodies[at]) < 200 else at
        return start

    def before_heading(self, start: int, stop: int) -> int:
        """Where a run must stop so as not to hide a path, or a shared start, that the lines after it stand under."""
        following = self.raws[stop : stop + 8]
        if any(line.startswith("…") for line in following) and not following[0].startswith("…="):
            return next((at for at in reversed(range(start, stop)) if self.raws[at].startswith("…=")), stop)
        if following and _HIT.match(following[0]):
            return next((at for at in reversed(range(start, stop)) if not _HIT.match(self.raws[at])), stop)
        return stop

    def series(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Cuts the lines wherever a prefix is not the one that would come next."""
        cuts = [at for at in range(start + 1, stop) if self.prefix(at) != _following(self.prefix(at - 1))]
        return pairwise([start, *cuts, stop])

    def numbers(self, start: int, count: int) -> str:
        """The numbers that these lines carry, if they run on."""
        first, last = self._number(start), self._number(start + count - 1)
        return markers.span(first, last) if first is not None and last == first + count - 1 else ""

    def places(self, start: int, count: int) -> str:
        """Counts from the top. A gap gives the original's numbers, so beside one these must not look like them."""
        if not self._has_gaps:
            return f"text {markers.span(start + 1, start + count)}"
        more = f" and the next {count - 1}" * (count > 1)
        return f"the {_ordinal(start + 1)} line shown{more}"

    @lazy
    def _has_gaps(self) -> bool:
        return any(map(_GAP.match, self.raws))

    def difference(self, start: int, stop: int, there: "Lines", first: int, count: int) -> str | None:
        """What a reader must do to `count` lines there to get these lines. None if that would not give them."""
        wanted, source = self.raws[start:stop], there.raws[first : first + count]
        if wanted == (source * (len(wanted) // count + 1))[: len(wanted)]:
            return ""
        prefix, decoded = self.prefix(start), []
        for body in there.bodies[first : first + count]:
            decoded.append(prefix + body)
            prefix = _following(prefix)
        if decoded != wanted:
            return None
        prefix, number = self.prefix(start), self._number(start)
        if number is not None:
            path = prefix.rstrip("-:").rstrip("0123456789")[:-1] if prefix[-1] in "-:" else ""
            return f", here {number}-{number + count - 1}" + (f" in {path}" if path else "")
        return f", here each after {prefix!r}" if prefix else ", without their prefixes"

    def _number(self, at: int) -> int | None:
        return int(found[1]) if (found := _NUMBER.search(self.prefix(at))) else None


def split(text: str) -> Lines:
    """A result is split when it is new, and again as a source, nearly always soon after."""
    return _SPLIT.get(text) or (_SPLIT.put(text, _split(text), len(text)) if len(text) < _RECENT else _split(text))


def _split(text: str) -> Lines:
    raws = text.split("\n")
    bodies = _PREFIX.split(f"\n{text}")[1:]
    if "<content>\n" in text[:2000]:  # OpenCode's "12: ", which elsewhere is a hit on an indented line.
        bodies = [
            body[1:] if raw.endswith(f": {body[1:]}") and body != raw else body
            for raw, body in zip(raws, bodies, strict=True)
        ]
    if "@@" in text or "*** " in text:
        in_hunk = False
        for at, raw in enumerate(raws):
            if in_hunk and raw[:1] in ("+", "-", " "):
                bodies[at] = raw[1:]
            else:
                in_hunk = raw.startswith(_HUNK) or (in_hunk and not raw)
    return Lines(raws, bodies)


def without_numbers(text: str) -> str | None:
    """The text of a file that a read tool has numbered from its first line, or None for any other text."""
    if not (first := _FIRST.match(text)):
        return None
    bare, count = re.subn(rf"(?m)^ {{0,8}}\d{{1,9}}{re.escape(first[1])}", "", text)
    return bare if count >= text.rstrip("\n").count("\n") and re.match(r".*\n *0*2\D", text) else None


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _following(prefix: str) -> str:
    found = _NUMBER.search(prefix) if len(prefix) > 1 else None
    if found is None:
        return prefix
    before, number = prefix[: found.start()], str(int(found[1]) + 1).zfill(len(found[1]))
    if before.isspace():  # Right-aligned: a longer number takes up the padding.
        before = before[len(number) - len(found[1]) :]
    return before + number + prefix[found.end(1) :]
