"""Cuts the output of several commands in a row into stretches of one kind each."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_HIT = r"(?:[^\s:]{1,300}:\d{1,9}:|[^\s:]{1,300}?-\d{1,9}-)"
_HITS = rf"(?P<hits>(?=[^\s:]{{0,300}}[./][A-Za-z])(?:{_HIT}.*+\n?(?:--\n)?){{4,}}+)"
_BLOCK = re.compile(
    r"""[\n-](?:  # The character before a block. Starting with it lets a search skip ahead, many times faster.
    (?P<diff>^(?:diff[ ]-|commit[ ][0-9a-f]{40}|---[ ].*+\n\+\+\+[ ]|@@[ ]-\d).*+\n?
        (?:(?:[-+ \\\r\n]|@@|diff[ ]|index[ ]|commit[ ]|(?:new|old|deleted)[ ](?:file|mode)|similarity|rename[ ]|copy[ ]
        |Binary[ ]files|Author|Commit|Date:|Merge:)(?:(?<=\n)|.*+\n?))*+)
    |(?:^|(?<=---))(?P<json>(?:[\[{]\r?\n(?:[ \t].*+\n)++[\]}]\r?$\n?)++)
    |^(?P<record>(?:\[\{|\{)".{400}.*+\n?)
    |^(?P<paths>(?:[^\s:/]{0,300}+/[^\s:]++\n){12,}+)
    |^"""
    + f"{_HITS})",
    re.VERBOSE | re.MULTILINE,
)
_HITS_ONLY = re.compile(f"^{_HITS}", re.MULTILINE)
_COMPILERS = re.compile(r":\d++:\d++: (?:error: |warning: |note: |  required from )")
_TITLE = re.compile(r"^(?:={3,}|-{3,}|#{3,}) ?(\w.{0,120}?) ?[-=#]*\r?\n", re.MULTILINE)
_WORD = re.compile(r"\w{3,}")
_MANY_RECORDS = 6  # From here on they are a stream of JSON lines, and belong together.
_MAX_BLOCKS = 64  # More than this is one command's output with a recurring shape.
_STANDS_ALONE = 0.3  # A smaller share of JSON, paths or hits is taken to be part of the log or test run around it.


class _Block(NamedTuple):
    kind: str  # The name of its group in `_BLOCK`.
    start: int
    stop: int


def split(text: str, command: str) -> list[str]:
    blocks = list(_blocks(text))
    if sum(block.kind == "record" for block in blocks) >= _MANY_RECORDS:
        blocks = [block for block in blocks if block.kind != "record"]
    blocks = [block for block in blocks if not _is_compilers(block, text)]
    covered = sum(block.stop - block.start for block in blocks)
    is_search = all(block.kind == "hits" for block in blocks) and covered > 0.8 * len(text)
    if is_search or covered < _STANDS_ALONE * len(text) or len(blocks) > _MAX_BLOCKS:
        blocks = [block for block in blocks if block.kind == "diff"]
    cuts = [position for block in blocks for position in (block.start, block.stop)]
    return _cut(text, [*cuts, *_titles(text, command)])


def _blocks(text: str) -> Iterator[_Block]:
    padded = "\n" + text  # The first line needs a character before it too.
    position = 0
    while found := _BLOCK.search(padded, position):
        position = found.end() - 1  # That is the block's end in `text`, and its last character in `padded`.
        yield _Block(found.lastgroup or "", found.start(), position)


def _is_compilers(block: _Block, text: str) -> bool:
    """A compiler's notes look like hits, but belong to the error beside them."""
    return block.kind == "hits" and bool(_COMPILERS.search(text, block.start, block.stop))


def around_hits(text: str, patterns: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Marks the hits of these searches, in output that also holds files which must stay exact.

    A file may have lines that look like hits, but hardly a run of them that each hold a word that was searched for.
    """
    words = {word.lower() for pattern in patterns for word in _WORD.findall(re.sub(r"\\\w", " ", pattern[:2000]))}
    at = 0
    for found in _HITS_ONLY.finditer(text):
        lines = found[0].lower().splitlines()
        if all(any(word in line for word in words) for line in lines[:: len(lines) // 50 + 1]):
            yield text[at : found.start()], False
            yield found[0], True
            at = found.end()
    yield text[at:], False


def changed_lines(section: str) -> set[str]:
    """Those of a section that is a diff. Other sections have none."""
    is_diff = section.startswith(("diff -", "commit ", "--- ", "@@ -")) and "@@ -" in section
    if not is_diff:
        return set()
    return {line for line in section.split("\n") if line.startswith(("+", "-"))}


def _titles(text: str, command: str) -> Iterator[int]:
    """Around the lines that the agent echoed between its commands."""
    if "echo" in command or "printf" in command:
        for title in _TITLE.finditer(text):
            if title[1] in command[:4000]:
                yield from title.span()


def _cut(text: str, cuts: list[int]) -> list[str]:
    return [text[start:stop] for start, stop in pairwise(sorted({0, *cuts, len(text)}))]
