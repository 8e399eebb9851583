"""The user's turns among some events: what they typed, and how they answered a question tool."""

from collections.abc import Iterable
from dataclasses import dataclass

from infold.calls import wrappers
from infold.compaction import excerpts, pastes, steps, voices
from infold.compaction.events import Event, Speech, Step
from infold.compaction.pastes import Keep

_QUESTION_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Turn:
    whole: str
    short: str  # With a marker for the inside of each paste.


def turns_in(events: Iterable[Event], keep: Keep) -> list[Turn]:
    turns = []
    for event in events:
        if isinstance(event, Speech) and event.voice == "user" and not event.is_attachment:
            typed = voices.typed(event.text)
            turns.append(Turn(typed, pastes.without_pastes(typed, keep)))
        elif isinstance(event, Step) and event.output.strip() and steps.kind_of(event) == "reply":
            reply = _with_questions(event)
            turns.append(Turn(reply, reply))
    return turns


def _with_questions(step: Step) -> str:
    """A reply such as "the second" means nothing alone, and not every client repeats the question in it."""
    reply = wrappers.without_reminders(step.output).strip()
    listed = step.call.arguments.get("questions")
    entries = listed if isinstance(listed, list) else [step.call.arguments]
    questions = [str(entry["question"]) for entry in entries if isinstance(entry, dict) and entry.get("question")]
    unsaid = [question for question in questions or list(step.call.strings())[:1] if question not in reply]
    if not unsaid:
        return reply
    return f"(Asked: {excerpts.line(' '.join(unsaid), _QUESTION_CHARACTERS)}) {reply}"
