"""Search hits, grouped by file. A hit's number and text always stay together, under its path."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from infold import markers
from infold.folders.kinds import hits
from infold.folders.kinds.hits import File, Search
from infold.folders.kinds.paths import common_folder
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined, Section, View

_ALWAYS_SHOWN = 4000  # Characters of hits. An agent reads a search this small to the end.
_SHARE_SHOWN = 0.15  # Of the hits beyond that.
_SAYS = re.compile(r"\[infold \w+: all hits by file(?:, (under|working in) (.*))?\]")
_ROW = re.compile(r"(?:[1-9]\d{0,8})?[:-]")
_NUMBER = re.compile(r"\D{0,12}(\d{1,9})")
_DEFINITION = re.compile(
    r"\w{0,9}[:-]\s{0,8}(?:(?:export|pub(?:\(\w+\))?|public|private|protected|static|async|default|abstract) ){0,4}"
    r"(?:func|def|fn|function|class|struct|enum|trait|interface|type|impl|module|#define|#{1,4}) "
    r"|\d+:(?:(?:export |pub )?(?:const|var|let|static) |[A-Za-z_][\w *]{0,80}(?:\(| = ))"
)
_DIAGNOSTIC = re.compile(r"\d+:(?:\d+: | (?:fatal |error|warning|note|[A-Z]+\d+ |\w+(?:Error|Warning)))")
_SECONDARY = re.compile(r"(?i)test|spec|fixture|vendor|node_modules|changelog|relnotes|lock|\.min\.|dist/")
_LOG = re.compile(r"\.(?:log|out|err|txt)\b|logs?/")
_WORD = re.compile(r"[^\W\d]{3,}+")

Place = tuple[int, int]  # Which file, and which of its rows.


class SearchFolder:
    name = "search"

    def fold(self, section: Section) -> Iterator[View]:
        search = _parse(section)
        root = "" if search.workdir else common_folder([file.path for file in search.files])
        if section.may_omit and (kept := _choose(search, section)) is not None:
            yield View(_some(search, kept, root, section), "selection")
        if not search.files[0].heading:
            text = _all(search, root, section)
            yield View(text, "lossless", lambda: decode(text) == section.text)


def _parse(section: Section) -> Search:
    sample = signals.sample(section.text)
    if sum(map(hits.is_headed, sample)) > len(sample) / 2:
        parse = hits.parse_headed
    elif sum(map(hits.has_path, sample)) > len(sample) / 5:
        parse = hits.parse
    else:
        raise Declined("few lines start with a path and a colon")
    search = parse(selection.lines_of(section))
    if sum(len(file.rows) for file in search.files) < 3:
        raise Declined("fewer than three hits")
    return search


def _where(search: Search, root: str) -> str:
    return f", working in {search.workdir}" if search.workdir else f", under {root}" if root else ""


def _all(search: Search, root: str, section: Section) -> str:
    lines = [markers.marker(section.id, f"all hits by file{_where(search, root)}")]
    for part in search.parts:
        lines += [part] if isinstance(part, str) else [part.path[len(root) :], *part.rows, ""]
    return selection.join(lines, section.text)


def decode(view: str) -> str:
    """The search output that a lossless view stands for."""
    first, *rest = view.removesuffix("\n").split("\n")
    says = _SAYS.fullmatch(first)
    if not says:
        return view
    root, workdir = (says[2], "") if says[1] == "under" else ("", says[2] or "")
    lines, path = [], ""
    for line, following in zip(rest, [*rest[1:], ""], strict=True):
        if path and line:
            lines.append(hits.line_of(path, line, workdir))
        elif path:
            path = ""
        elif _ROW.match(following) and hits.path_of(f"{root}{line}:1:") == root + line != "":
            path = root + line
        else:
            lines.append(line)
    return "\n".join(lines) + ("\n" if view.endswith("\n") and not path else "")


def _choose(search: Search, section: Section) -> set[Place] | None:
    """The rows most likely to be wanted, or None where all should stay."""
    files = search.files
    size = sum(len(row) for file in files for row in file.rows)
    budget = (_ALWAYS_SHOWN + _SHARE_SHOWN * (size - _ALWAYS_SHOWN)) * section.hint.detail
    if size < max(_ALWAYS_SHOWN, budget) * 1.3 or len(search.parts) - len(files) > sum(len(f.rows) for f in files):
        return None
    found = {(f, r): row for f, file in enumerate(files) for r, row in enumerate(file.rows) if not hits.is_context(row)}
    if sum(bool(_DIAGNOSTIC.match(row)) for row in found.values()) > len(found) / 3:
        return None
    if not any(row[0] != ":" for row in found.values()) and len(files) > len(found) * 0.8:
        return None  # Could be `key: value` lines.
    if _is_read(found):
        return None
    kept = _errors(files, found)
    for f, r in _ranked(files, found, section):
        block = [(f, at) for at in _with_context(files[f].rows, r) if (f, at) not in kept]
        cost = sum(min(len(files[f].rows[at]), selection.LONG_LINE) for _, at in block)
        kept.update(block)
        if (budget := budget - cost) < 0:
            break
    return kept


def _is_read(found: dict[Place, str]) -> bool:
    """A search that matches line after line is a way to read a file."""
    numbers = [int(number[1]) for row in found.values() if (number := _NUMBER.match(row))]
    return sum(after == before + 1 for before, after in pairwise(numbers)) > len(found) * 0.7


def _errors(files: list[File], found: dict[Place, str]) -> set[Place]:
    """Each distinct error among hits in logs."""
    logs = {f for f, file in enumerate(files) if _LOG.search(file.path)}
    errors = [place for place in found if place[0] in logs and signals.is_error(found[place])]
    return set({signals.shape(found[place]): place for place in reversed(errors)}.values())


def _ranked(files: list[File], found: dict[Place, str], section: Section) -> list[Place]:
    """Best first: definitions, hits on the rarer words that were asked for, and hits unlike the others.

    Each further hit in one file counts for less, so that most files show an example.
    """
    words = {place: set(_WORD.findall(row[: selection.LONG_LINE].lower())) for place, row in found.items()}
    spread = Counter(word for each in words.values() for word in each)
    asked = {word for term in signals.asked(section.context) for word in _WORD.findall(term)}
    weight = {word: 1 / count + (4 / count**0.5 if word in asked else 0) for word, count in spread.items()}
    scores = {}
    seen: dict[frozenset[str], int] = {}  # The last file with a hit of these words.
    for place, row in found.items():
        key = frozenset(words[place])
        score = sum(map(weight.__getitem__, key)) / (len(key) + 2) ** 0.5
        likeness = 1 if key not in seen else 0.1 if seen[key] == place[0] else 0.6
        scores[place] = (score + 2 * bool(_DEFINITION.match(row))) * likeness
        seen[key] = place[0]
    worth = [0.7 if _SECONDARY.search(file.path) else 1.0 for file in files]
    taken = [0] * len(files)
    for place in sorted(scores, key=scores.__getitem__, reverse=True):
        taken[place[0]] += 1
        scores[place] *= worth[place[0]] / taken[place[0]] ** 0.4
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _with_context(rows: list[str], at: int) -> range:
    start, stop = at, at + 1
    while start and hits.is_context(rows[start - 1]) and rows[start - 1] not in hits.SEPARATORS:
        start -= 1
    while stop < len(rows) and hits.is_context(rows[stop]) and rows[stop - 1] not in hits.SEPARATORS:
        stop += 1
    return range(start, stop)


def _some(search: Search, kept: set[Place], root: str, section: Section) -> str:
    lines: list[str] = []
    f = hidden = total = 0
    for part in search.parts:
        if isinstance(part, str):
            lines.append(part)
            continue
        first = section.first_line + part.start
        left = sum((f, r) not in kept and not hits.is_context(row) for r, row in enumerate(part.rows))
        where = f", unfold {markers.span(first, first + len(part.rows) - 1)}" if part.heading else ""
        lines.append(part.path[len(root) :] + (f" (+{left}{where})" if left else ""))
        lines += [selection.clip(section, part.start + r, row) for r, row in enumerate(part.rows) if (f, r) in kept]
        f, hidden, total = f + 1, hidden + left, total + sum(not hits.is_context(row) for row in part.rows)
    says = (
        f"{total - hidden} of {total} hits by file{_where(search, root)}. (+N) counts a file's hits not shown;"
        " unfold with a file name or word as query to see them"
    )
    return selection.join([markers.marker(section.id, says), *lines], section.text)
