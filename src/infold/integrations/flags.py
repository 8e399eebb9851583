"""The settings that `attach` and `transport` take as keywords, for one client alone."""

from typing import TypedDict

from infold import settings
from infold.settings import Mode


class Flags(TypedDict, total=False):
    full: bool
    mode: Mode
    context_budget: int
    serve_unfold: bool
    defer_tools: bool
    fold_media: bool
    max_image: str
    manage_cache: bool


def check(flags: Flags) -> None:
    """A bad setting is an error here, where it can be mended, and only a warning later."""
    unknown = [name for name in flags if name not in Flags.__annotations__]
    if unknown:
        raise TypeError(f"there is no keyword {unknown[0]!r}; the keywords are {', '.join(Flags.__annotations__)}")
    settings.load(**flags)
