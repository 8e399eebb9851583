"""What comes back when a model or a person unfolds an original: all of it, a range of lines, or what matches a query.

A range is "A", "A-B" or "A-", or several joined by commas. "+N" after it skips N characters of the selected text, which
is how a page can start inside one enormous line or among the matches of a query.
"""

import re
from dataclasses import dataclass
from itertools import accumulate

from infold import markers, tokens
from infold.errors import UnfoldError
from infold.folders.unfold import history, queries
from infold.folders.unfold.answers import QueryError
from infold.folders.unfold.datasets import Range

# Clients cut a result at 30,000 characters, 50 KB, 2,000 lines or 10,000 tokens. A page stays under all four.
PAGE_BYTES = 28_000
PAGE_LINES = 1_900
PAGE_TOKENS = 9_000

_RANGE = re.compile(r"(\d{1,15})(-\d{0,15})?", re.ASCII)
_SKIP = re.compile(r"\+(\d{1,15})$", re.ASCII)


@dataclass(frozen=True, slots=True)
class Unfolded:
    text: str
    says: str = ""  # For a query: how many matched, out of how many.


def fields_in(query: str | None) -> frozenset[str]:
    """The fields that a query names."""
    return queries.fields_in(query or "")


def select(original: str, lines: str | None = None, query: str | None = None) -> str:
    return unfolded(original, lines, query).text


def unfolded(original: str, lines: str | None = None, query: str | None = None) -> Unfolded:
    """The selected text alone, however long. A query looks only within `lines`, and gives one match to a line."""
    starts = _line_starts(original)
    ranges, skip = _parse(lines, len(starts) - 1)
    if not query or not query.strip():
        return Unfolded(_join(original, starts, ranges)[skip:])
    if history.is_history(original):
        says, page = history.search(original, query, ranges)
        return Unfolded(page, says)
    found = queries.search(original, query, ranges)
    return Unfolded("".join(f"{match.text}\n" for match in found.matches)[skip:], found.says)


def answer(id: str, original: str, lines: str | None = None, query: str | None = None) -> str:
    """What the unfold tool returns: a marker line, then one page of the selected text."""
    starts = _line_starts(original)
    ranges, skip = _parse(lines, len(starts) - 1)
    if not query or not query.strip():
        says, page = _lines(original, starts, ranges, skip)
    elif history.is_history(original):
        says, page = history.search(original, query, ranges)
    else:
        try:
            says, page = _matches(original, query, ranges, skip)
        except QueryError as error:  # The marker shows that unfolding works, and only the query was at fault.
            raise QueryError(f"{markers.unfolded(id, 'nothing')}\n{error}") from None
    return f"{markers.unfolded(id, says)}\n{page}"


def _lines(original: str, starts: list[int], ranges: list[Range], skip: int) -> tuple[str, str]:
    if not original:
        return "an empty text", ""
    total = len(starts) - 1
    page = _page(_join(original, starts, ranges), skip)
    wanted, _ = _advance(starts, ranges, skip)
    rest, offset = _advance(starts, ranges, skip + len(page))
    if not rest:
        says = f"{_name(wanted)} of {total}"
        return (f"{says}, the last part" if skip else says), page

    finished = len(wanted) - len(rest)
    first = wanted[finished][0]
    last = rest[0][0] if offset else rest[0][0] - 1
    shown = wanted[:finished]
    if first <= last:
        shown.append((first, last))
    cut = ", in part" if offset or skip else ""
    return f'{_name(shown)} of {total}{cut}. For the next page pass lines="{_spell(rest, offset)}"', page


def _matches(original: str, query: str, ranges: list[Range], skip: int) -> tuple[str, str]:
    found = queries.search(original, query, ranges)
    says = " ".join(found.says.split())  # It may quote the original, and a marker is one line.
    if not found.matches:
        return says, ""
    text = "".join(f"{match.place}: {match.text}\n" if match.place else f"{match.text}\n" for match in found.matches)
    page = _page(text, skip)
    has_places = bool(found.matches[0].place)
    if has_places:
        says += ". Each is after its line number"
    if skip + len(page) < len(text):
        says += f'. For the next page pass the same query and lines="{_spell(ranges, skip + len(page))}"'
        if found.advice:
            says += f". {found.advice}"
    return says, page


def _page(text: str, skip: int) -> str:
    if skip >= len(text):
        raise UnfoldError(f"there is nothing after +{skip}: the selected text has {len(text)} characters")
    page = text[skip : skip + PAGE_BYTES]
    page = "\n".join(page.split("\n", PAGE_LINES)[:PAGE_LINES])
    while (excess := _excess(page)) > 1:
        page = page[: int(len(page) / excess * 0.97)]
    is_last = skip + len(page) >= len(text)
    whole_lines = page.rfind("\n") + 1
    return page if is_last or whole_lines <= len(page) // 2 else page[:whole_lines]


def _excess(page: str) -> float:
    """How many times too large a page is."""
    return max(len(page.encode(errors="surrogatepass")) / PAGE_BYTES, tokens.count(page) / PAGE_TOKENS)


def _line_starts(text: str) -> list[int]:
    """The offset of each line, and then of the end. An empty text has one empty line."""
    starts = [0, *accumulate(len(line) + 1 for line in text.removesuffix("\n").split("\n"))]
    return [*starts[:-1], len(text)]


def _join(text: str, starts: list[int], ranges: list[Range]) -> str:
    return "".join(text[starts[first - 1] : starts[last]] for first, last in ranges)


def _parse(lines: str | None, total: int) -> tuple[list[Range], int]:
    spec = "".join((lines or "").lower().split()).removeprefix("lines").removeprefix("line")
    skip = _SKIP.search(spec)
    spec = spec[: skip.start()] if skip else spec
    ranges = []
    for part in re.sub(r"\.\.|[–:]", "-", spec or "1-").split(","):
        if not (found := _RANGE.fullmatch(part)):
            raise UnfoldError(f'cannot read lines={(lines or "")[:40]!r}: write a range such as "10-40", "10-" or "10"')
        first = int(found[1])
        last = first if found[2] is None else int(found[2][1:] or max(first, total))
        if first == 0:
            raise UnfoldError("there is no line 0: lines count from 1")
        if last < first:
            raise UnfoldError(f"the range {first}-{last} runs backwards")
        if first > total:
            raise UnfoldError(f"there is no line {first}: the original ends at line {total}")
        ranges.append((first, min(last, total)))
    return _merge(ranges), int(skip[1]) if skip else 0


def _merge(ranges: list[Range]) -> list[Range]:
    merged: list[Range] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def _advance(starts: list[int], ranges: list[Range], characters: int) -> tuple[list[Range], int]:
    """The ranges that are left after so many characters, and how far that is into the first line left."""
    for index, (first, last) in enumerate(ranges):
        for line in range(first, last + 1):
            if characters < starts[line] - starts[line - 1]:
                return [(line, last), *ranges[index + 1 :]], characters
            characters -= starts[line] - starts[line - 1]
    return [], 0


def _name(ranges: list[Range]) -> str:
    return markers.span(*ranges[0]) if len(ranges) == 1 else f"lines {_spell(ranges, 0)}"


def _spell(ranges: list[Range], skip: int) -> str:
    return ",".join(f"{first}-{last}" for first, last in ranges) + (f"+{skip}" if skip else "")
