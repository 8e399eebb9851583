"""How counts and other people's text are spelled in a line for a person to read."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def plain(text: str) -> str:
    """With no character that a terminal would obey."""
    return "".join(character if character.isprintable() else "?" for character in text)
