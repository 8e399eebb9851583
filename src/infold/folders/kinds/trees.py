"""Drawn trees of files or dependencies: tree, npm ls, cargo tree, Gradle, Maven, and a client's indented listing."""

import re
from collections import Counter
from collections.abc import Iterator

from infold.folders.kinds import paths
from infold.folders.layouts import Gap, Layout, Selection, Whole
from infold.folders.lines import owners, selection, signals
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_BRANCH = re.compile(
    r"\ufeff?(?:\[INFO\] )?[│| \xa0]{0,300}+(?:[├└][─┬]{1,3}|[+\\`|]-{1,3}|-(?= [^\s:]++\r?$))[ \xa0](?=\S)"
)
_VERSION = re.compile(r"[:@=]\d+\.\d| v\d+\.\d|installed: ")
_SEEN_BEFORE = re.compile(r" (?:\([*cn]\)|deduped)\s*$")
_TROUBLE = re.compile(r"UNMET (?!OPT)|MISSING|extraneous|conflict|invalid|FAILED|\[error")
_DASHED_ROOT = re.compile(r"\ufeff?- .*/\r?\n")
_SHARE_SHOWN = 0.1
_DRAWING = 12  # Characters that the branches before a name are taken to cost.


class TreeFolder:
    name = "tree"

    def fold(self, section: Section) -> Iterator[Layout]:
        sample = signals.sample(section.text)
        branches = [line for line in sample if _BRANCH.match(line)]
        if len(branches) <= len(sample) * 0.4 or len(branches) < 3:
            raise Declined("few lines are branches")
        is_dashed = all(line.lstrip().startswith("- ") for line in branches)
        if is_dashed and not _DASHED_ROOT.match(section.text):
            raise Declined("a list, not a tree of files")
        if section.may_omit and len(section.text) > paths.ALWAYS_SHOWN * 1.5 * section.hint.detail:
            yield _prune(section, lines_of(section))
        yield Whole()


def _prune(section: Section, lines: list[str]) -> Selection:
    """Shallow nodes come first, and every kept node keeps the way to it. A dependency is shown once."""
    depths = [_depth(line) for line in lines]
    names = [line[depth:].rstrip() for line, depth in zip(lines, depths, strict=True)]
    parents = owners.parents(depths)
    nodes = [index for index, depth in enumerate(depths) if depth]
    wanted = [index for index, depth in enumerate(depths) if not depth]
    if sum(bool(_VERSION.search(names[index])) for index in nodes) > len(nodes) / 2:
        nodes = _shallowest_of_each(nodes, names, depths)
        wanted += [index for index in nodes if not _VERSION.search(names[index])]
        wanted += signals.matching(names, signals.asked(section.context), 20)
    else:
        wanted += [nodes[position] for position in paths.telling([names[index] for index in nodes], section)]
    wanted += [index for index in nodes if _TROUBLE.search(names[index])]

    budget = (paths.ALWAYS_SHOWN + _SHARE_SHOWN * sum(map(len, names))) * section.hint.detail
    for index in _in_turn(nodes, parents):
        budget -= len(names[index]) + _DRAWING
        if budget < 0:
            break
        wanted.append(index)
    kept = selection.with_short_gaps_filled(lines, owners.with_ancestors(wanted, parents))
    gaps = [Gap(start, stop) for start, stop in selection.gaps(kept, len(lines))]
    return Selection(gaps, selection.long_line_cuts(section, lines, kept), is_sparse=True)


def _depth(line: str) -> int:
    branch = _BRANCH.match(line)
    return branch.end() if branch else 0


def _shallowest_of_each(nodes: list[int], names: list[str], depths: list[int]) -> list[int]:
    found: dict[str, int] = {}
    for index in sorted(nodes, key=depths.__getitem__):
        found.setdefault(_SEEN_BEFORE.sub("", names[index][:500]), index)
    return sorted(found.values())


def _in_turn(nodes: list[int], parents: list[int]) -> list[int]:
    """Level by level. In a crowded folder, later files count as deeper, though folders do not."""
    levels: list[int] = []
    for parent in parents:
        levels.append(levels[parent] + 1 if parent >= 0 else 0)
    has_children = set(parents)
    turns = Counter[int]()
    ranks: dict[int, float] = {}
    for index in nodes:
        turns[parents[index]] += 1
        ranks[index] = levels[index]
        if index not in has_children:
            ranks[index] += 0.5 + turns[parents[index]] / 15
    return sorted(nodes, key=ranks.__getitem__)
