"""Checks that what a view quotes is in the original, and in the original's order."""

from collections.abc import Iterable, Mapping


def is_quoted(rows: Iterable[str], passages: Mapping[str, list[str]], required: Iterable[str]) -> bool:
    """For a report that is shown as text: under each title, the lines must be that title's own.

    `passages` gives the texts that each title stands for. Titles in a row share the lines that follow them.
    """
    missing = set(required)
    titles: list[str] = []
    lines: list[str] = []
    for row in rows:
        if row not in passages:
            lines.append(row.strip())
            continue
        if lines:
            if not _belong(lines, titles, passages):
                return False
            titles, lines = [], []
        titles.append(row)
        missing.discard(row)
    return not missing and (not lines or _belong(lines, titles, passages))


def are_in_order(lines: Iterable[str], text: str) -> bool:
    position = 0
    for line in lines:
        position = text.find(line, position)
        if position < 0:
            return False
        position += len(line)
    return True


def _belong(lines: list[str], titles: list[str], passages: Mapping[str, list[str]]) -> bool:
    """Whether every one of the titles has a passage that holds these lines."""
    for title in titles:
        if not any(are_in_order(lines, text) for text in passages[title]):
            return False
    return bool(titles)
