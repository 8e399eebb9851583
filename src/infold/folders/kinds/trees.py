"""Drawn trees of files or dependencies: tree, npm ls, cargo tree, Gradle, Maven, and a client's indented listing."""

import re
from collections import Counter
from collections.abc import Iterator

from infold.folders.kinds import paths
from infold.folders.layouts import Gap, Layout, Selection
from infold.folders.lines import selection, signals
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_BRANCH = re.compile(
    r"\ufeff?(?:\[INFO\] )?[│| \xa0]{0,300}+(?:[├└][─┬]{1,3}|[+\\`|]-{1,3}|-(?= [^\s:]++\r?$))[ \xa0](?=\S)"
)
_VERSION = re.compile(r"[:@=]\d+\.\d| v\d+\.\d|installed: ")
_SEEN_BEFORE = re.compile(r" (?:\([*cn]\)|deduped)\s*$")
_TROUBLE = re.compile(r"UNMET (?!OPT)|MISSING|extraneous|conflict|invalid|FAILED|\[error")
_SHARE_SHOWN = 0.1


class TreeFolder:
    name = "tree"

    def fold(self, section: Section) -> Iterator[Layout]:
        sample = signals.sample(section.text)
        branches = [line for line in sample if _BRANCH.match(line)]
        if len(branches) <= len(sample) * 0.4 or len(branches) < 3:
            raise Declined("few lines are branches")
        if all(line.lstrip().startswith("- ") for line in branches) and not re.match(
            r"\ufeff?- .*/\r?\n", section.text
        ):
            raise Declined("a list, not a tree of files")
        lines = lines_of(section)
        if section.may_omit and len(section.text) > paths.ALWAYS_SHOWN * 1.5 * section.hint.detail:
            yield _prune(section, lines)


def _prune(section: Section, lines: list[str]) -> Selection:
    """Shallow nodes come first, and every kept node keeps the way to it. A dependency is shown once."""
    depths = [branch.end() if (branch := _BRANCH.match(line)) else 0 for line in lines]
    names = [line[depth:].rstrip() for line, depth in zip(lines, depths, strict=True)]
    parents = _parents(depths)
    nodes = [at for at, depth in enumerate(depths) if depth]
    are_packages = sum(bool(_VERSION.search(names[at])) for at in nodes) > len(nodes) / 2
    if are_packages:
        by_depth = sorted(nodes, key=lambda at: (depths[at], at), reverse=True)
        nodes = sorted({_SEEN_BEFORE.sub("", names[at][:500]): at for at in by_depth}.values())
    wanted = [at for at, depth in enumerate(depths) if not depth]
    wanted += [at for at in nodes if _TROUBLE.search(names[at]) or (are_packages and not _VERSION.search(names[at]))]
    if are_packages:
        wanted += signals.matching(names, signals.asked(section.context), 20)
    else:
        wanted += [nodes[at] for at in paths.telling([names[at] for at in nodes], section)]
    budget = (paths.ALWAYS_SHOWN + _SHARE_SHOWN * sum(map(len, names))) * section.hint.detail
    for at in _in_turn(nodes, parents):
        if (budget := budget - len(names[at]) - 12) < 0:
            break
        wanted.append(at)
    kept: set[int] = set()
    for at in wanted:
        while at >= 0 and at not in kept:
            kept.add(at)
            at = parents[at]
    kept = selection.with_short_gaps_filled(lines, kept)
    gaps = [Gap(start, stop) for start, stop in selection.gaps(kept, len(lines))]
    return Selection(gaps, selection.long_line_cuts(section, lines, kept), is_sparse=True)


def _parents(depths: list[int]) -> list[int]:
    parents: list[int] = []
    for at, depth in enumerate(depths):
        parent = at - 1
        while parent >= 0 and depths[parent] >= depth:
            parent = parents[parent]
        parents.append(parent)
    return parents


def _in_turn(nodes: list[int], parents: list[int]) -> list[int]:
    """Level by level. In a crowded folder, later entries count as deeper, though folders do not."""
    levels: list[int] = []
    for parent in parents:
        levels.append(levels[parent] + 1 if parent >= 0 else 0)
    has_children = set(parents)
    turns = Counter[int]()
    ranks = {}
    for at in nodes:
        turns[parents[at]] += 1
        ranks[at] = levels[at] + (0 if at in has_children else 0.5 + turns[parents[at]] / 15)
    return sorted(nodes, key=ranks.__getitem__)
