"""An outline's rows count the result's lines, as unfold does. A shift leads from those to the file's own numbers."""

from collections.abc import Mapping, Sequence


def of_rows(numbers: Mapping[int, int], indexes: Sequence[int]) -> list[tuple[int, int | None]]:
    """Each row at which the shift changes, and that shift, if it is known."""
    changes: list[tuple[int, int | None]] = []
    for index in indexes if numbers else ():
        shift = numbers[index] - (index + 1) if index in numbers else None
        if not changes or changes[-1][1] != shift:
            changes.append((index, shift))
    return changes


def worded(shift: int | None) -> str:
    if shift is None:
        return "the file's line numbers are not known"
    verb = "add" if shift >= 0 else "subtract"
    return f"{verb} {abs(shift)} for the file's line numbers"
