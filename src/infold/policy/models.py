"""Facts about models that decide what may be edited."""

import re
from functools import lru_cache

from infold.wire.base import Provider

# The Claude models known to accept an edit before a signed thinking block. Any other is taken to refuse it.
_UNBOUND = re.compile(
    r"claude-(?:[123]|instant|(?:opus|sonnet|haiku)-(?:4(?:[-.]\d)?|5(?:[-.][0-4])?)(?![-.]?\d(?!\d{7}))(?!\d))"
)
_WINDOWS = (
    (r"\[1m\]|gemini|gpt-4\.1", 1_000_000),
    (r"fable|mythos|opus-[5-9]", 400_000),
    (r"claude", 200_000),
    (r"gpt-[5-9]|codex", 272_000),
)


@lru_cache(maxsize=256)
def binds_thinking(provider: Provider, model: str) -> bool:
    """Promise: history under signed thinking is never edited. An alias on Anthropic's API may hide any Claude."""
    name = model.lower()
    may_be_claude = provider == "anthropic" or any(word in name for word in ("claude", "opus", "sonnet", "haiku"))
    return may_be_claude and not _UNBOUND.search(name)


@lru_cache(maxsize=256)
def window(model: str) -> int:
    """The context size in tokens that clients assume by default."""
    return next((size for pattern, size in _WINDOWS if re.search(pattern, model.lower())), 128_000)
