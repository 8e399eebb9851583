"""Takes a read tool's line numbers off a log or data file, since folders do not expect them."""

import re

_FIRST_NUMBER = re.compile(r" {0,8}0{0,8}1(\t|→|: |\| )")


def without_numbers(text: str) -> str | None:
    """The text of a file that a read tool has numbered from its first line, or None for any other text."""
    first = _FIRST_NUMBER.match(text)
    if first is None or not re.match(r".*\n *0*2\D", text):
        return None
    bare, count = re.subn(rf"(?m)^ {{0,8}}\d{{1,9}}{re.escape(first[1])}", "", text)
    return bare if count >= text.rstrip("\n").count("\n") else None
