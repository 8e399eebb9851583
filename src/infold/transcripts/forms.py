"""One message in the form of any API, added to a draft. `wire.recorded` does the reading."""

from collections.abc import Sequence
from typing import Any

from infold.compaction.voices import typed
from infold.transcripts.draft import Draft
from infold.transcripts.model import Json, text_of
from infold.wire import recorded
from infold.wire.model import Call
from infold.wire.recorded import Output, Piece, blocks_of, gemini_answer, parts_of, tools_of

__all__ = ["add_message", "add_results", "as_notice", "blocks_of", "gemini_answer", "parts_of", "tools_of"]


def add_message(draft: Draft, item: Json, key: str = "") -> bool:
    """Whether the item was of a known kind. Items that share a `key` are parts of one reply."""
    entry = recorded.read(item)
    if entry is None:
        return False
    blocks = [piece for piece in entry.pieces if isinstance(piece, dict)]
    if entry.role == "system":
        _add_instructions(draft, text_of(blocks))
    elif entry.role == "assistant":
        _add_reply(draft, entry.pieces, key)
    else:
        _add_outputs(draft, entry.pieces)
        draft.say(blocks)
    return True


def add_results(draft: Draft, content: Any) -> None:
    _add_outputs(draft, recorded.pieces_of(content))


def as_notice(text: str) -> str:
    """A client's text that must go in a user message, tagged so that it does not pass for the user's words."""
    return f"<system-reminder>\n{text.replace('</system-reminder>', '')}\n</system-reminder>"


def _add_instructions(draft: Draft, text: str) -> None:
    """Once the model has answered, a draft puts a system message among the user's."""
    needs_tag = draft.last_reply is not None and typed(text)
    draft.instruct(as_notice(text) if needs_tag else text)


def _add_reply(draft: Draft, pieces: Sequence[Piece], key: str) -> None:
    reply = draft.reply(key)
    for piece in pieces:
        if isinstance(piece, Call):
            draft.call(piece.id, piece.name, dict(piece.arguments))
        elif isinstance(piece, dict) and (piece["type"] != "text" or piece["text"].strip()):
            reply.blocks.append(piece)


def _add_outputs(draft: Draft, pieces: Sequence[Piece]) -> None:
    for piece in pieces:
        if isinstance(piece, Output):
            # A client may make up an id for the answer to a call that had none.
            id = piece.call.id if draft.awaits(piece.call.id) else piece.call.name
            draft.result(id, piece.content, piece.is_error)
