"""Chooses the view of one whole result."""

from collections.abc import Sequence

from infold.folders.protocol import Context, Folded, Folder, Shown


def built_in() -> list[Folder]:
    return []


def fold(original: str, context: Context, shown: Sequence[Shown], folders: Sequence[Folder]) -> Folded:
    return Folded(original, reason="no folder took it")
