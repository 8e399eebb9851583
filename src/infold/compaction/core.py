"""Compaction, without I/O. The budget is spent in this order:

1. system messages, and calls that still await their results, without which the conversation is not valid;
2. the user's words, verbatim and in order (`statements`);
3. the record of the work (`record`);
4. the most recent steps.

Whatever is left out goes into an archive behind a marker (`digest`).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

from infold import markers
from infold.compaction import conversation, digest, statements, words
from infold.compaction.conversation import INSTRUCTING, THINKING, CompactionError, Message, size, weight
from infold.compaction.record import Record

_CONTINUE: Message = {"role": "user", "content": "[infold: carry on with the user's latest request]"}
_NO_RECORD = "[infold: earlier steps are in the history]"
_RECORD_SHARE = 0.6  # Of what the user's words leave, the most that the record takes from the recent steps.
_SLACK = 16  # Tokens merge where texts meet, so sizes added up are off by a few.


@dataclass(frozen=True, slots=True)
class Compacted:
    messages: list[Message]
    originals: dict[str, str] = field(default_factory=dict)  # By id. They must be stored before the messages are used.
    hidden: int = 0  # How many of the user's statements are behind the marker.


def compacted(messages: Sequence[Message], budget: int, recall: digest.Recall = lambda id: None) -> Compacted:
    """Messages that fit already come back as they are, so compacting again loses nothing more."""
    if isinstance(budget, bool) or not isinstance(budget, int) or budget < 1:
        raise CompactionError(f"the budget must be a whole number of tokens above 0, not {budget!r}")
    messages = conversation.checked(messages)
    if size(messages) <= budget:
        return Compacted(messages)
    return _Compaction(messages, budget, recall).run()


def user_turns(messages: Sequence[Message], keep: words.Keep) -> list[str]:
    return [words.without_pastes(text, keep) for text in _typed(messages)]


def _typed(messages: Sequence[Message]) -> list[str]:
    said = (text for message in messages if message["role"] == "user" for text in conversation.texts(message))
    return list(filter(None, map(words.typed, said)))


class _Compaction:
    def __init__(self, messages: list[Message], budget: int, recall: digest.Recall) -> None:
        self.budget = budget
        self.originals: dict[str, str] = {}
        start = next((at for at, message in enumerate(messages) if message["role"] not in INSTRUCTING), len(messages))
        self.system = messages[:start]
        self.earlier, rest = digest.resume(messages[start:], recall)
        reminders = [message for message in rest if message["role"] in INSTRUCTING]
        self.reminders = _newest(reminders, budget // 4)
        self.dropped = [message for message in reminders if message not in self.reminders]
        self.steps = conversation.steps([message for message in rest if message["role"] not in INSTRUCTING])
        self.said = [user_turns(step, self.keep) for step in self.steps]
        self.pending = self.steps[-1] if self.steps and conversation.unanswered(self.steps[-1]) else []
        self.pending = self._shortened(self.pending, budget // 10)
        self.room = budget - size([*self.system, *self.reminders, *self.pending])
        self.history = self._history(len(self.steps) - bool(self.pending))
        self._restore_latest_request()

    def keep(self, original: str) -> str:
        id = markers.id_of(original)
        self.originals[id] = original
        return id

    def run(self) -> Compacted:
        turns = [*self.earlier.turns, *(turn for said in self.said for turn in said)]
        noted = statements.noted(turns)
        whole = self._head(statements.BETWEEN.join(noted), [])
        if not self.earlier.ranked and size([whole]) <= self.room:
            messages, hidden = self._with_work(noted, [], self.room - size([whole])), []
        else:
            room = self.room - size([self._head("", turns)])
            settled = len(self.earlier.turns) * self.earlier.ranked
            choice = statements.choose(turns, self._fits, room + 2, settled, self._answered())
            self.said = [[] for _ in self.steps]
            spare = self.room - size([self._head(choice.shown, choice.hidden)])
            messages, hidden = self._with_work([choice.shown], choice.hidden, spare), choice.hidden
        if (least := size(messages)) > self.budget:
            raise CompactionError(
                f"a budget of {self.budget} tokens is too small: the system messages, any calls that await their "
                f"results and one marker take {least}"
            )
        return Compacted(messages, self._referenced(messages), len({*self.earlier.hidden, *hidden}))

    def _answered(self) -> bool:
        """Whether the assistant has the last word, and it is neither a call nor a question."""
        last = self.steps[-1][-1] if self.steps and not self.pending else {}
        return last.get("role") == "assistant" and not re.search("[?？]", "".join(conversation.texts(last)))

    def _history(self, cut: int) -> str:
        return digest.history(self.earlier, [*chain(*self.steps[:cut]), *self.dropped], self.keep)

    def _head(self, shown: str, hidden: Sequence[str], history: str | None = None) -> Message:
        """Without `history` it is a draft to measure, whose id takes as many tokens as any can."""
        keep = self.keep if history is not None else lambda text: "0a" * (markers.ID_LENGTH // 2)
        return digest.head(shown, self.history if history is None else history, [*self.earlier.hidden, *hidden], keep)

    def _fits(self, choice: statements.Choice) -> bool:
        return size([self._head(choice.shown, choice.hidden)]) <= self.room

    def _restore_latest_request(self) -> None:
        """What was pasted into the latest request is what the agent is working on, so it stays if there is room."""
        if latest := [at for at, said in enumerate(self.said) if said][-1:]:
            whole = _typed(self.steps[latest[0]])
            others = [*self.earlier.turns, *(turn for said in self.said[: latest[0]] for turn in said)]
            if weight("".join([*others, *whole])) <= self.room / 2:
                self.said[latest[0]] = whole

    def _with_work(self, turns: list[str], hidden: Sequence[str], spare: int) -> list[Message]:
        """Spends what the user's words leave on the record and the recent steps."""
        spare -= size([_CONTINUE, {"role": "assistant", "content": _NO_RECORD}]) + _SLACK
        while spare > 0:
            reserved = weight(self._record(len(self.steps)).text(int(spare * _RECORD_SHARE)))
            cut, recent, cost = self._recent(spare - reserved)
            in_head = turns[: len(turns) - sum(map(len, self.said[cut:]))]
            work = self._record(cut).text(spare - cost)
            if work or (recent and recent[0]["role"] == "user"):
                recent = digest.with_record(work or _NO_RECORD, recent)
                if recent[-1]["role"] == "assistant" != self.steps[-1][-1]["role"] and not self.pending:
                    recent.append(_CONTINUE)
            head = self._head(statements.BETWEEN.join(in_head), hidden, self._history(cut))
            messages = [*self.system, head, *self.reminders, *recent]
            if (over := size(messages) - self.budget) <= 0:
                return messages
            spare -= over + _SLACK
        head = self._head(statements.BETWEEN.join(turns), hidden, self.history)
        return [*self.system, head, *self.reminders, *self.pending]

    def _record(self, cut: int) -> Record:
        record = Record()
        record.resume(self.earlier.record)
        record.add([*chain(*self.steps[:cut])])
        return record

    def _recent(self, room: int) -> tuple[int, list[Message], int]:
        """The index of the first step that stays, the messages from there on, and what they add to the size."""
        cut, recent, spent = len(self.steps) - bool(self.pending), self.pending, 0
        while cut:
            step, said = self.steps[cut - 1], self.said[cut - 1]
            if any(conversation.faults([*step, _CONTINUE])) or (not said and user_turns(step, self.keep)):
                break
            # The model has not yet read the last results, so they get more room than the others.
            step = self._shortened(step, max(100, room // (8 if recent else 2)), said)
            cost = size(step) - sum(weight(turn) for turn in said)
            if spent + cost > room:
                break
            cut, recent, spent = cut - 1, [*step, *recent], spent + cost
        return cut, recent, spent

    def _shortened(self, step: Sequence[Message], limit: int, said: Sequence[str] = ()) -> list[Message]:
        """A recent step with its bulk folded. Thinking goes, since its signature covers the history before it."""
        output = partial(words.shortened, limit=limit, keep=self.keep)

        def from_user(text: str) -> str:
            own = words.typed(text)
            if own:
                return text if own in said or own != text else words.without_pastes(text, self.keep)
            return text if len(text) <= limit else f"[infold: {markers.marker(self.keep(text), 'a client notice')}]"

        kept = []
        for message in step:
            message = conversation.rewritten(message, from_user if message["role"] == "user" else str, output)
            if isinstance(message.get("content"), list):
                message["content"] = [block for block in message["content"] if block.get("type") not in THINKING]
            if message.get("content") or message["role"] != "assistant" or conversation.calls(message):
                kept.append(message)
        return kept

    def _referenced(self, messages: Sequence[Message]) -> dict[str, str]:
        """The originals that the messages lead to. Others were made for drafts that did not fit."""
        found: dict[str, str] = {}
        texts = [conversation.transcript(messages)]
        while texts:
            for id in markers.ids_in(texts.pop()):
                if id in self.originals and id not in found:
                    texts.append(found.setdefault(id, self.originals[id]))
        return found


def _newest(reminders: Sequence[Message], room: int) -> list[Message]:
    """System messages from the middle of the conversation: each once, and the newest if not all fit."""
    kept: list[Message] = []
    for message in reversed(reminders):
        if message not in kept and (cost := size([message])) <= room:
            kept.insert(0, message)
            room -= cost
    return kept
