"""Compaction's one contact with the store: nothing goes behind a marker until it is stored."""

from collections.abc import Mapping, Sequence
from typing import Any, overload

from infold import markers
from infold.compaction import conversation
from infold.compaction.conversation import CompactionError, Message
from infold.compaction.fitting import Compacted, compacted
from infold.library.session import engine


@overload
def compact(messages: Mapping[str, Any], budget: int) -> dict[str, Any]: ...
@overload
def compact(messages: Sequence[Message], budget: int) -> list[Message]: ...
def compact(messages: Mapping[str, Any] | Sequence[Message], budget: int) -> dict[str, Any] | list[Message]:
    """Returns a valid conversation of at most `budget` tokens, in the form it was given: Anthropic's or OpenAI's.

    Takes a list of messages, or a request with one under "messages". The user's words stay verbatim, and what is
    left out can be unfolded. The argument is never changed, so it is still whole if this raises `InfoldError`.
    """
    if not isinstance(messages, Mapping):
        return stored(messages, budget).messages
    if "messages" not in messages:
        raise CompactionError('expected a list of messages, or an object with one under "messages"')
    return {**messages, "messages": stored(messages["messages"], budget).messages}


def stored(messages: Sequence[Message], budget: int) -> Compacted:
    ours = engine()
    result = compacted(messages, budget, ours.store.original)
    texts = [conversation.transcript(result.messages), *result.originals.values()]
    # What earlier rounds stored is marked as used, or it would expire while a marker still leads to it.
    if earlier := dict.fromkeys(id for text in texts for id in markers.ids_in(text)):
        ours.store.save({**earlier, **result.originals}, [], ours.clock())
        ours.tidy()
    return result
