"""What a command was run to learn, which its outline shows first: failures, hits, commits, statistics."""

import re
from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

from infold.folders.kinds.data import columns, summaries
from infold.folders.lines import linekinds
from infold.folders.lines.linekinds import Kind
from infold.folders.outline.outline_source import Part, defines
from infold.folders.unfold import datasets
from infold.folders.unfold.records import Number

_HIT_WITH_PATH = re.compile(r"([^\s:]{0,300}[./]\w{1,20})(?::\d+:|-\d+-|:(?=[^\d:]))")
_NUMBERED_HIT = re.compile(r"\s{0,4}(?:L|Line )?\d{1,9}:")
_CONTEXT_LINE = re.compile(r"(?:[^\s:]{0,300}[./]\w{1,20}-)?\d{1,9}-|--$|---$")
_MAY_BE_VERDICT = re.compile(r"(?i)fail|error|not ok|pass|tests?\b|[✗✘✕✖×●]|^___|^----|^\s*\d+\) ")
_DIFF_TOTAL = re.compile(r" \d+ files? changed")
_COMMIT = re.compile(r"commit [0-9a-f]{40}\b")
_ONE_LINE_COMMIT = re.compile(r"[*|/\\ ]{0,40}[0-9a-f]{7,40} \S")
_FEWEST_RECORDS = 10
_LARGEST_SUMMED = 1_000_000  # Characters.
_SUMMED_COLUMNS = 8
_LONGEST_STATISTICS = 900  # Characters.


def verdicts(lines: Sequence[str]) -> tuple[list[int], list[int]]:
    """The line of each failed test, and the lines that give totals. A line that comes again counts once."""
    failed: dict[str, int] = {}
    totals: dict[str, int] = {}
    for index, line in enumerate(lines):
        if _DIFF_TOTAL.match(line):
            totals[line] = index
        elif _MAY_BE_VERDICT.search(line[:400]):
            text = linekinds.body(line)
            kind = linekinds.kind_of(text)
            if kind is Kind.FAILED:
                failed.setdefault(text, index)
            elif kind is Kind.TOTAL:
                totals[text] = index
    return list(failed.values()), list(totals.values())


def commits(lines: Sequence[str]) -> list[Part]:
    """Each commit of a log, with its subject as its title."""
    starts = [index for index, line in enumerate(lines) if _COMMIT.match(line)]
    if not starts:
        short = [index for index, line in enumerate(lines) if _ONE_LINE_COMMIT.match(line)]
        is_log = len(short) > sum(1 for line in lines if line) / 2
        return [Part(index, index, index) for index in short] if is_log else []
    parts = []
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True):
        subject = next((index for index in range(start, stop) if lines[index].startswith("    ")), start)
        parts.append(Part(start, stop - 1, subject))
    return parts


def files_hit(lines: Sequence[str]) -> list[Part]:
    """Each file of a search that puts a path before each hit, with its best hit as its title. Else nothing."""
    hits = [(index, hit[1]) for index, line in enumerate(lines) if (hit := _HIT_WITH_PATH.match(line))]
    if 2 * len(hits) <= sum(1 for line in lines if line):
        return []
    runs = [[index for index, _ in run] for _, run in groupby(hits, key=lambda hit: hit[1])]
    return [Part(run[0], run[-1], min(run, key=lambda index: _dullness(lines[index]))) for run in runs]


def starts_with_path(line: str) -> bool:
    return _HIT_WITH_PATH.match(line) is not None


def is_numbered_hit(line: str) -> bool:
    return _NUMBERED_HIT.match(line) is not None


def hits(lines: Sequence[str]) -> list[list[int]]:
    """The hits of any search, the best first and each file in turn. A hit under a heading comes with that heading."""
    by_file: dict[str | int, list[list[int]]] = {}
    has_numbers = any(map(_NUMBERED_HIT.match, lines))
    heading = None
    for index, line in enumerate(lines):
        if not line.strip() or _CONTEXT_LINE.match(line):
            continue
        path = _HIT_WITH_PATH.match(line)
        if path and line[path.end() :].strip():
            by_file.setdefault(path[1], []).append([index])
        elif has_numbers and not _NUMBERED_HIT.match(line):
            heading = index
        elif heading is None:
            by_file.setdefault("", []).append([index])
        else:
            by_file.setdefault(heading, []).append([heading, index])

    ranked = [sorted(found, key=lambda hit: not _defines(lines[hit[-1]])) for found in by_file.values()]
    return [hit for turn in zip_longest(*ranked) for hit in turn if hit]


def statistics(original: str) -> str:
    """What the columns of a table or a list of records hold. Nothing, for any other text."""
    if len(original) > _LARGEST_SUMMED:
        return ""
    dataset = datasets.read_whole(original)
    if dataset.format == "log" or not dataset.tables or len(dataset.tables[0].rows) < _FEWEST_RECORDS:
        return ""
    records = [_plain(row.record) for row in dataset.tables[0].rows]
    found = columns.columns_of(records)
    for most in range(_SUMMED_COLUMNS, 0, -1):
        says = summaries.of_all(found, len(records), most)
        if len(says) <= _LONGEST_STATISTICS:
            return f"Of all {len(records)} records: {says}"
    return ""


def _plain(value: Any) -> Any:
    """As the data folders hold a value."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.encode() if isinstance(value, Number) and value[-1].isdigit() else value


def _dullness(hit: str) -> tuple[bool, bool, int]:
    """A file is shown by a hit that defines something, or else by its shortest. A line of context comes last."""
    return _CONTEXT_LINE.match(hit) is not None, not _defines(hit), len(hit)


def _defines(hit: str) -> bool:
    prefix = _HIT_WITH_PATH.match(hit) or _NUMBERED_HIT.match(hit)
    return bool(defines(hit[prefix.end() :] if prefix else hit))
