"""Makes one response for the client out of several from the provider, with infold's own tool calls left out."""

from infold.wire.base import Wire
from infold.wire.merging.base import Hidden, Merger
from infold.wire.merging.chat import ChatMerger
from infold.wire.merging.gemini import GeminiMerger
from infold.wire.merging.messages import MessagesMerger
from infold.wire.merging.responses import ResponsesMerger

__all__ = ["Hidden", "Merger", "merger_of"]

_MERGERS: dict[str, type[Merger]] = {
    "messages": MessagesMerger,
    "chat": ChatMerger,
    "responses": ResponsesMerger,
    "gemini": GeminiMerger,
}


def merger_of(wire: Wire) -> type[Merger] | None:
    """None for an API on which infold cannot hide a call."""
    return _MERGERS.get(wire.name)
