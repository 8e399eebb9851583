"""How counts and other people's text are spelled in a line for a person to read, and how a typed line is read."""

import os
import re
import shlex


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(text: str) -> str:
    """With no character that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)


def words_of(line: str) -> list[str]:
    """As a shell splits a command. Raises `ValueError` for an open quote."""
    if os.name == "nt":  # Its paths hold backslashes, and the mode that spares them leaves a word's quotes on.
        return [re.sub(r'^"(.*)"$', r"\1", word) for word in shlex.split(line, posix=False)]
    return shlex.split(line)
