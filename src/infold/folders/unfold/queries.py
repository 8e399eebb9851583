"""Answers an unfold query with the records or lines that match it.

A query is words and "quoted phrases", matched anywhere and in any case, and `field:value` or `field=value` pairs.
`field:*` asks for that field alone. Nothing else is syntax. Failing a full match, the nearest lines are given.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from infold.folders.kinds.data import grids
from infold.folders.unfold import records
from infold.folders.unfold.records import Node

_TERM = re.compile(r"""(?:"?(?P<field>[^\W\d][\w.%@/-]{0,80}|[%@$][\w.]{1,80})"?(?::(?!//|:) ?|==?))?("[^"]+"|\S+)""")
_PIECE = re.compile(r"(?=([\u3040-\u9fff\uac00-\ud7af]{2}))|([^\W\u3040-\u9fff\uac00-\ud7af]{2,})")
_OUTLINED = re.compile(r"^(?:- )?[\w.-]++:(?: .*+)?\r?\n(?:[ -]|[\w.-]++:\s)|^<[?\w].*+\n\s*+<", re.MULTILINE)
_MAX_TERMS = 32
_LONG_BLOCK = 500
_LONG_LINE = 4000  # Past this, a matching line is given as excerpts.
_EXCERPT = 300


@dataclass(frozen=True, slots=True)
class Term:
    value: str  # In lower case.
    field: str = ""
    typed: str = ""


@dataclass(frozen=True, slots=True)
class Match:
    line: int
    text: str
    within: str = ""  # A path, or a position in a long line.

    @property
    def place(self) -> str:
        return f"{self.line} ({self.within})" if self.within else str(self.line)


@dataclass(frozen=True, slots=True)
class Found:
    matches: list[Match]
    unit: str = "line"
    header: list[Match] = field(default_factory=list)
    partial: bool = False


def parse(query: str) -> list[Term]:
    terms = [
        Term(found[2].strip('"').lower() or found[2], found["field"] or "", found[0].lower())
        for found in _TERM.finditer(query[:2000])
    ]
    return terms[:_MAX_TERMS]


def search(text: str, query: str, ranges: Sequence[tuple[int, int]]) -> Found:
    def wanted(line: int) -> bool:
        return any(first <= line <= last for first, last in ranges)

    terms = parse(query)
    lines = text.removesuffix("\n").split("\n")
    nodes = list(records.scan(text)) if re.search(r"""["'][ \t]*+:""", text) else []
    named = any(term.field for term in terms)
    if not named and 2 * sum(node.end - node.start for node in nodes if node.parent is None) < len(text):
        nodes = []  # Mostly not JSON: a word is looked for line by line.
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    for exact in (True, False) if named else (True,):
        found = [_match(node, bisect_right(starts, node.offset)) for node in _records(nodes, terms, exact)]
        if matches := [match for match in found if wanted(match.line)]:
            return Found(matches, "record")
    if named and _OUTLINED.search(text, 0, 600) and not grids.read(lines[:60]):
        blocks = _blocks(lines, range(len(lines)), min(len(lines) // 3, _LONG_BLOCK))
        spans = [span for span in blocks if wanted(span.start + 1) and _has(lines[span.start : span.stop], terms)]
        if spans:
            return Found([Match(span.start + 1, "\n".join(lines[span.start : span.stop])) for span in spans], "record")
    if grid := grids.read(lines):
        for exact in (True, False):
            spans = _rows(grid, terms, exact)
            if matches := [
                Match(s.start + 1, "\n".join(lines[s.start : s.stop])) for s in spans if wanted(s.start + 1)
            ]:
                return Found(matches, "row", [Match(grid.header + 1, lines[grid.header])])
    return _search_lines([(number, line) for number, line in enumerate(lines, 1) if wanted(number)], query, terms)


def _blocks(lines: list[str], span: range, most: int, depth: int = 0) -> Iterator[range]:
    """The records of YAML or indented XML: the largest blocks, by indentation, of at most so many lines."""
    indents = {at: len(lines[at]) - len(lines[at].lstrip()) for at in span if lines[at].strip()}
    indents = {at: indent for at, indent in indents.items() if not lines[at].startswith("</", indent)}
    least = min(indents.values(), default=0)
    for start, stop in pairwise([*(at for at, indent in indents.items() if indent == least), span.stop]):
        if stop - start <= max(most, 1) or depth > 12:
            yield range(start, stop)
        else:
            yield range(start, start + 1)
            yield from _blocks(lines, range(start + 1, stop), most, depth + 1)


def _has(block: list[str], terms: list[Term]) -> bool:
    lowered = [line.lower() for line in block]
    pairs = [(term.field.lower().rpartition(".")[2].lstrip("@"), term.value.strip("*")) for term in terms]
    return all(any(name in line and value in line for line in lowered) for name, value in pairs)


def _rows(grid: grids.Grid, terms: list[Term], exact: bool) -> list[range]:
    """The lines of each row that meets every term. A column is also known by any one word of its name."""

    def meets(term: Term, row: list[str]) -> bool:
        if not term.field:
            return any(term.value in cell.lower() for cell in row)
        cells = [row[at].lower() for at, known in enumerate(names) if term.field.lower() in known]
        return any(term.value in (cell, "*") or (not exact and term.value in cell) for cell in cells)

    names = [{name.replace(" ", "_"), *name.split()} for name in map(str.lower, grid.names)]
    return [span for row, span in zip(grid.rows, grid.spans, strict=True) if all(meets(term, row) for term in terms)]


def _match(node: Node, line: int) -> Match:
    return Match(line, node.text.rstrip(), node.parent.path if node.parent else "")


def _records(nodes: list[Node], terms: list[Term], exact: bool) -> list[Node]:
    """The smallest records in which every term is met, or their fields that `field:*` asks for."""
    meeting: list[set[Node]] = []
    asked: list[Node] = []
    for term in terms:
        hits = list(filter(_test(term, exact), nodes))
        if term.field and term.value == "*":
            asked += hits
        else:
            meeting.append({outer for hit in hits for outer in _record_of(hit).lineage()})
    common = set.intersection(*meeting) if meeting else set()
    common -= {node.parent for node in common}
    # Terms met in different items of one list do not make that list a match.
    common = {node for node in common if len(terms) == 1 or not _is_list(node)}
    if asked:
        common = {node for node in asked if not meeting or not common.isdisjoint(node.lineage())}
    return [node for node in nodes if node in common and not (node.parent and common & set(node.parent.lineage()))]


def _is_list(node: Node) -> bool:
    return node.source[node.end - 1] == "]"


def _test(term: Term, exact: bool) -> Callable[[Node], bool]:
    if not term.field:
        return lambda node: term.value in (node.value or "").lower() or term.value == (node.key or "").lower()
    name = f".{term.field.lower()}"

    def test(node: Node) -> bool:
        if term.value == "*":
            met = node.key is not None
        else:
            value = node.value and node.value.lower()
            met = value is not None and (value == term.value if exact else term.value in value)
        return met and f".{node.path.lower()}".endswith(name)

    return test


def _record_of(hit: Node) -> Node:
    """The nearest object that is a list's item or a line of its own; failing that, the nearest of a fair size."""
    objects = [node for node in hit.lineage() if node.value is None and not _is_list(node)]
    for node in objects:
        if node.key is None and (node.end - node.start < _LONG_LINE or (node.parent and _is_list(node.parent))):
            return node
    return objects[0] if objects and objects[0].end - objects[0].start < _LONG_LINE else hit


def _search_lines(lines: list[tuple[int, str]], query: str, terms: list[Term]) -> Found:
    lowered = [line.lower() for _, line in lines]
    as_typed = [term.typed if term.field else term.value for term in terms]
    apart = [word for term in terms for word in (term.field.lower(), term.value) if word not in ("", "*")]
    for words in (as_typed, apart):
        if hits := [line for line, low in zip(lines, lowered, strict=True) if words and all(w in low for w in words)]:
            return Found([match for line in hits for match in _excerpts(*line, words)])
    pieces = list(dict.fromkeys(a or b for a, b in _PIECE.findall(query.lower())))[:_MAX_TERMS]
    by_score = defaultdict(list)
    for line, low in zip(lines, lowered, strict=True):
        by_score[sum(piece in low for piece in pieces)].append(line)
    best = max(by_score, default=0)
    return Found([match for line in by_score[best] for match in _excerpts(*line, pieces) if best], partial=True)


def _excerpts(number: int, line: str, words: list[str]) -> list[Match]:
    if len(line) <= _LONG_LINE:
        return [Match(number, line)]
    spans: list[list[int]] = []
    for hit in re.finditer("|".join(map(re.escape, words)), line, re.IGNORECASE):
        start, end = max(hit.start() - _EXCERPT, 0), hit.end() + _EXCERPT
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    return [Match(number, line[start:end], f"from character {start + 1}") for start, end in spans]
