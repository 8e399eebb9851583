"""Text to lines and back, counted as markers count them."""

from collections.abc import Iterable

from infold.folders.protocol import Declined, Section

MOST_LINES = 100_000


def split(text: str) -> list[str]:
    """Splits at line feeds only. A final line feed starts no line."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def lines_of(section: Section) -> list[str]:
    """For a folder that works line by line: its cost is in the lines, so it declines past a number of them."""
    if section.text.count("\n") > MOST_LINES:
        raise Declined(f"more than {MOST_LINES:,} lines")
    return split(section.text)


def join(lines: Iterable[str], like: str) -> str:
    """The reverse of `split`: ends with a line feed if `like` does."""
    ending = "\n" if like.endswith("\n") else ""
    return "\n".join(lines) + ending
