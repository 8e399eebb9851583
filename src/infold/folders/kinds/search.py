"""Search hits, grouped by file. A hit's number and text always stay together, under its path."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from infold.folders.kinds import hits
from infold.folders.kinds.hits import File, Search
from infold.folders.kinds.paths import common_folder
from infold.folders.layouts import Entry, Group, Layout, Regrouping, Rewriting, whole_line
from infold.folders.lines import selection, signals
from infold.folders.lines.splitting import join, lines_of
from infold.folders.protocol import Declined, Section

_ALWAYS_SHOWN = 4000  # Characters of hits. An agent reads a search this small to the end.
_SHARE_SHOWN = 0.15  # Of the hits beyond that.
_HEADING = re.compile(r"\[infold \w+: all hits by file(?:, under (?P<root>.*)|, working in (?P<workdir>.*))?\]")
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

    def fold(self, section: Section) -> Iterator[Layout]:
        parse = hits.parser_for(signals.sample(section.text))
        if parse is None:
            raise Declined("few lines start with a path and a colon")
        lines = lines_of(section)
        search = parse(lines)
        if sum(len(file.rows) for file in search.files) < 3:
            raise Declined("fewer than three hits")

        root = "" if search.workdir else common_folder([file.path for file in search.files])
        if section.may_omit:
            kept = _choose(search, section)
            if kept is not None:
                yield _some_hits(search, kept, root, lines, section)
        if not search.files[0].heading:
            yield _all_hits(search, root, section)


def _where(search: Search, root: str) -> str:
    if search.workdir:
        return f", working in {search.workdir}"
    return f", under {root}" if root else ""


def _all_hits(search: Search, root: str, section: Section) -> Rewriting:
    rows = []
    for part in search.parts:
        if isinstance(part, File):
            rows += [part.path.removeprefix(root), *part.rows, ""]
        else:
            rows.append(part)
    heading = f"all hits by file{_where(search, root)}"
    return Rewriting(heading, join(rows, section.text), "lossless", lambda view: decode(view) == section.text)


def decode(view: str) -> str:
    """The search output that a lossless view stands for."""
    first, *rows = view.removesuffix("\n").split("\n")
    heading = _HEADING.fullmatch(first)
    if not heading:
        return view
    root = heading["root"] or ""
    workdir = heading["workdir"] or ""
    lines = []
    path = ""
    for row, following in zip(rows, [*rows[1:], ""], strict=True):
        if path and row:
            lines.append(hits.line_of(path, row, workdir))
        elif path:
            path = ""
        elif _ROW.match(following) and _is_path(root + row):
            path = root + row
        else:
            lines.append(row)
    ending = "\n" if view.endswith("\n") and not path else ""
    return "\n".join(lines) + ending


def _is_path(text: str) -> bool:
    return bool(text) and hits.path_of(f"{text}:1:") == text


def _some_hits(search: Search, kept: set[Place], root: str, lines: list[str], section: Section) -> Regrouping:
    parts: list[Group | Entry] = []
    files_seen = 0
    index = 0  # Of the first line that no part has accounted for.
    for part in search.parts:
        if isinstance(part, File):
            shown = {row for row in range(len(part.rows)) if (files_seen, row) in kept}
            parts.append(_group(part, shown, root, section))
            files_seen += 1
            index = part.start + len(part.rows)
        else:
            parts.append(whole_line(lines, index))
            index += 1
    heading = (
        f"hits by file{_where(search, root)}. (+N) counts a file's hits not shown;"
        " unfold with a file name or word as query to see them"
    )
    return Regrouping(heading, parts, is_counted=True)


def _group(file: File, shown: set[int], root: str, section: Section) -> Group:
    path_line = file.start - 1 if file.heading else file.start
    entries = []
    hidden = []
    for index, row in enumerate(file.rows):
        is_hit = not hits.is_context(row)
        if index in shown:
            cuts = selection.cuts_of(section, row)
            names_its_path = not file.heading and row not in hits.SEPARATORS
            sources = (file.start + index,) if names_its_path else (path_line, file.start + index)
            entries.append(Entry((row,), sources, cuts=cuts, is_counted=is_hit))
        elif is_hit:
            hidden.append(file.start + index)
    title = Entry((file.path.removeprefix(root),), (path_line,))
    # Under a heading, a hit's line does not hold its path, so a query for the path would miss it.
    unfold = range(file.start, file.start + len(file.rows)) if file.heading else None
    return Group(title, entries, hidden, unfold)


def _choose(search: Search, section: Section) -> set[Place] | None:
    """The rows most likely to be wanted, or None where all should stay."""
    files = search.files
    size = sum(len(row) for file in files for row in file.rows)
    budget = (_ALWAYS_SHOWN + _SHARE_SHOWN * (size - _ALWAYS_SHOWN)) * section.hint.detail
    if size < max(_ALWAYS_SHOWN, budget) * 1.3:
        return None
    found = {
        (number, index): row
        for number, file in enumerate(files)
        for index, row in enumerate(file.rows)
        if not hits.is_context(row)
    }
    if _must_stay_whole(search, list(found.values())):
        return None

    kept = _errors(files, found)
    for number, index in _ranked(files, found, section):
        rows = files[number].rows
        block = [row for row in _with_context(rows, index) if (number, row) not in kept]
        kept.update((number, row) for row in block)
        budget -= sum(min(len(rows[row]), selection.LONG_LINE) for row in block)
        if budget < 0:
            break
    return kept


def _must_stay_whole(search: Search, found: list[str]) -> bool:
    files = search.files
    other_lines = len(search.parts) - len(files)
    if other_lines > sum(len(file.rows) for file in files):
        return True
    if sum(bool(_DIAGNOSTIC.match(row)) for row in found) > len(found) / 3:
        return True
    if all(row.startswith(":") for row in found) and len(files) > len(found) * 0.8:
        return True  # These could be `key: value` lines.
    # A search that matches line after line is a way to read a file.
    numbers = [int(number[1]) for number in map(_NUMBER.match, found) if number]
    return sum(after == before + 1 for before, after in pairwise(numbers)) > len(found) * 0.7


def _errors(files: list[File], found: dict[Place, str]) -> set[Place]:
    """The first of each distinct error among hits in logs."""
    logs = {number for number, file in enumerate(files) if _LOG.search(file.path)}
    firsts: dict[str, Place] = {}
    for place, row in found.items():
        if place[0] in logs and signals.is_error(row):
            firsts.setdefault(signals.shape(row), place)
    return set(firsts.values())


def _ranked(files: list[File], found: dict[Place, str], section: Section) -> list[Place]:
    """Best first. Each further hit in one file counts for less, so that most files show an example."""
    scores = _scores(found, section)
    worth = [0.7 if _SECONDARY.search(file.path) else 1.0 for file in files]
    taken = [0] * len(files)
    for place in sorted(scores, key=scores.__getitem__, reverse=True):
        number = place[0]
        taken[number] += 1
        scores[place] *= worth[number] / taken[number] ** 0.4
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _scores(found: dict[Place, str], section: Section) -> dict[Place, float]:
    """High for definitions, hits on the rarer words that were asked for, and hits unlike the others."""
    words = {place: frozenset(_WORD.findall(row[: selection.LONG_LINE].lower())) for place, row in found.items()}
    spread = Counter(word for each in words.values() for word in each)
    weight = {word: 1 / count for word, count in spread.items()}
    asked = {word for term in signals.asked(section.context) for word in _WORD.findall(term)}
    for word in asked.intersection(spread):
        weight[word] += 4 / spread[word] ** 0.5

    scores = {}
    last_file_with: dict[frozenset[str], int] = {}
    for place, row in found.items():
        its_words = words[place]
        score = sum(sorted(map(weight.__getitem__, its_words))) / (len(its_words) + 2) ** 0.5
        if _DEFINITION.match(row):
            score += 2
        if its_words in last_file_with:
            score *= 0.1 if last_file_with[its_words] == place[0] else 0.6
        last_file_with[its_words] = place[0]
        scores[place] = score
    return scores


def _with_context(rows: list[str], index: int) -> range:
    start, stop = index, index + 1
    while start and hits.is_context(rows[start - 1]) and rows[start - 1] not in hits.SEPARATORS:
        start -= 1
    while stop < len(rows) and hits.is_context(rows[stop]) and rows[stop - 1] not in hits.SEPARATORS:
        stop += 1
    return range(start, stop)
