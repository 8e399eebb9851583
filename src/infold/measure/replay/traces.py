"""Signs that a past conversation already went through infold. Its recorded cost is then not the cost without."""

from bisect import bisect_left
from collections.abc import Sequence

from infold import markers
from infold.transcripts.model import Conversation, text_of
from infold.wire.toolset import is_unfold


def may_have_used_infold(conversation: Conversation, ledger_times: Sequence[float]) -> bool:
    """`ledger_times` are those of the user's ledger, oldest first."""
    if _holds_a_marker(conversation):
        return True
    if not any(conversation.usage):
        return False  # Its cost is worked out from its text, which is whole.
    if any(is_unfold(str(tool.get("name"))) for tool in conversation.tools):
        return True
    return _overlaps(conversation, ledger_times)


def _holds_a_marker(conversation: Conversation) -> bool:
    """A hook folds a result before the client records it."""
    blocks = (block for message in conversation.messages for block in message["content"])
    return any(markers.ids_in(text_of(block.get("content"))) for block in blocks)


def _overlaps(conversation: Conversation, ledger_times: Sequence[float]) -> bool:
    if not conversation.times:
        return False
    next_row = bisect_left(ledger_times, conversation.times[0])
    return next_row < len(ledger_times) and ledger_times[next_row] <= conversation.times[-1]
