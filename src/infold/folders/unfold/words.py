"""Searches lines for words, in any case. Failing a line with all of them, it gives the lines with the most."""

import re
from collections import defaultdict
from collections.abc import Sequence

from infold.folders.unfold.answers import Answer, Match, counted
from infold.folders.unfold.terms import Term

# Chinese, Japanese and Korean have no spaces to split at, so each pair of characters is a piece.
_PIECE = re.compile(r"(?=([\u3040-\u9fff\uac00-\ud7af]{2}))|([^\W\u3040-\u9fff\uac00-\ud7af]{2,})")
_MAX_PIECES = 32
_LONG_LINE = 4000  # Past this, a matching line is given as excerpts.
_EXCERPT = 300

Line = tuple[int, str]


def search(lines: Sequence[Line], query: str, terms: Sequence[Term]) -> Answer:
    total = counted(len(lines), "line")
    as_typed = [(term.typed if term.field else term.value).lower() for term in terms]
    apart = [word.lower() for term in terms for word in (term.field, term.value) if word]
    for words in (as_typed, apart):
        hits = [line for line in lines if _has_all(line[1].lower(), words)]
        if hits:
            return Answer(f"{len(hits)} of {total} with all of the query's words", _matches(hits, words))

    pieces = list(dict.fromkeys(pair or word for pair, word in _PIECE.findall(query.lower())))[:_MAX_PIECES]
    by_score: dict[int, list[Line]] = defaultdict(list)
    for line in lines:
        lowered = line[1].lower()
        by_score[sum(1 for piece in pieces if piece in lowered)].append(line)
    best = max(by_score, default=0)
    if best == 0:
        return Answer(f"nothing: no match in {total}. Try fewer words, or pass lines alone")
    hits = by_score[best]
    return Answer(f"{len(hits)} of {total} with some of the query's words, and none with all", _matches(hits, pieces))


def _has_all(text: str, words: list[str]) -> bool:
    return all(word in text for word in words)


def _matches(hits: list[Line], words: list[str]) -> list[Match]:
    return [match for number, line in hits for match in _excerpts(number, line, words)]


def _excerpts(number: int, line: str, words: list[str]) -> list[Match]:
    if len(line) <= _LONG_LINE:
        return [Match(line, str(number))]
    spans: list[tuple[int, int]] = []
    for hit in re.finditer("|".join(map(re.escape, words)), line, re.IGNORECASE):
        start, end = max(hit.start() - _EXCERPT, 0), hit.end() + _EXCERPT
        if spans and start <= spans[-1][1]:
            start, _ = spans.pop()
        spans.append((start, end))
    return [Match(line[start:end], f"{number} (from character {start + 1})") for start, end in spans]
