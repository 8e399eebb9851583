"""The user's instructions as a directive, for a hook to hand the model after a client's own compaction."""

from collections.abc import Sequence

from infold import markers
from infold.compaction import conversation, events, head, statements
from infold.compaction.conversation import Message, weight
from infold.compaction.turns import turns_in
from infold.wire import chatform

_DIRECTIVE = (
    "The conversation was just compacted. Below are the user's own words from before that, verbatim and oldest first. "
    "Keep following every rule, limit and preference in them. Where two conflict, the later one wins. "
    "Do not repeat requests that were already carried out; the last one is the most recent.\n\n"
)
_LEFT_OUT = "\n\n({} lesser or superseded statements are left out.)"


def standing_instructions(messages: Sequence[Message], budget: int = 2000) -> str:
    """Directive text of at most `budget` tokens. It is empty if the user said nothing, or if nothing fits.

    Nothing is stored, so the text has no markers: the client's transcript still holds what is left out.
    """
    earlier, rest = head.resume(conversation.checked(messages), lambda id: None)
    past = events.read([chatform.item_of(message) for message in rest])
    later = [turn.short for turn in turns_in(past.events, markers.id_of)]
    turns = [_unmarked(turn) for turn in (*earlier.turns, *later)]

    def fits(choice: statements.Choice) -> bool:
        return weight(_written(choice)) <= budget

    choice = statements.Choice(statements.BETWEEN.join(statements.noted(turns)), [])
    if not fits(choice):
        choice = statements.choose(turns, fits, budget - weight(_DIRECTIVE + _LEFT_OUT))
    return _written(choice) if choice.shown else ""


def _written(choice: statements.Choice) -> str:
    left_out = _LEFT_OUT.format(len(choice.hidden)) if choice.hidden else ""
    return _DIRECTIVE + choice.shown + left_out


def _unmarked(turn: str) -> str:
    return "\n".join("[pasted text left out]" if markers.ids_in(line) else line for line in turn.split("\n"))
