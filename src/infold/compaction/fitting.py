"""Fits a conversation to a budget for `infold compact`, without I/O. The budget is spent in this order:

1. system messages, and calls that still await their results, without which the conversation is not valid;
2. the user's words, verbatim and in order (`turns`, `statements`);
3. the instructions that a client sent in the user's name, up to a share of the budget;
4. the work log (`worklog`);
5. the most recent steps.

Whatever is left out goes into an archive behind a marker (`head`).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from infold import markers
from infold.compaction import conversation, events, excerpts, head, pastes, statements, steps, voices
from infold.compaction.conversation import CompactionError, Message, size, weight
from infold.compaction.events import Event, Speech, Step
from infold.compaction.turns import Turn, turns_in
from infold.compaction.worklog import WorkLog
from infold.wire import chatform
from infold.wire.chatform import INSTRUCTING

_CONTINUE: Message = {"role": "user", "content": "[infold: carry on with the user's latest request]"}
_NO_WORKLOG = "[infold: earlier steps are in the history]"
_REMINDERS_SHARE = 0.25  # Of the budget, for system messages from the middle of the conversation.
_RULES_SHARE = 0.25  # Of what the user's words leave.
_PENDING_SHARE = 0.1  # Of the budget, for each result that came back while another call still awaits its own.
_WORKLOG_SHARE = 0.6  # Of what is then left, the most that the work log takes from the recent steps.
_SLACK = 16  # Tokens merge where texts meet, so sizes added up are off by a few.
_DEAREST_ID = "0a" * (markers.ID_LENGTH // 2)  # It takes as many tokens as any id can.
_MODE = re.compile(r"\s*<(\w+_mode|permissions)\b")  # A later prompt of such a kind replaces an earlier one.


@dataclass(frozen=True, slots=True)
class Compacted:
    messages: list[Message]
    originals: dict[str, str] = field(default_factory=dict)  # By id. They must be stored before the messages are used.
    hidden: int = 0  # How many of the user's statements are behind the marker.


@dataclass(slots=True)
class _Group:
    """Messages that are kept or dropped together."""

    messages: list[Message]
    events: list[Event] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    said: list[str] = field(default_factory=list)  # The form of each turn that is to be shown.


def compacted(messages: Sequence[Message], budget: int, recall: head.Recall = lambda id: None) -> Compacted:
    """Messages that fit already come back as they are, so compacting again loses nothing more."""
    if isinstance(budget, bool) or not isinstance(budget, int) or budget < 1:
        raise CompactionError(f"the budget must be a whole number of tokens above 0, not {budget!r}")
    messages = conversation.checked(messages)
    if size(messages) <= budget:
        return Compacted(messages)
    return _Fitting(messages, budget, recall).run()


class _Fitting:
    def __init__(self, messages: list[Message], budget: int, recall: head.Recall) -> None:
        self.budget = budget
        self.originals: dict[str, str] = {}
        start = next((at for at, message in enumerate(messages) if message["role"] not in INSTRUCTING), len(messages))
        self.system = messages[:start]
        self.earlier, rest = head.resume(messages[start:], recall)

        reminders = [message for message in rest if message["role"] in INSTRUCTING]
        self.reminders = _newest(reminders, int(budget * _REMINDERS_SHARE))
        self.dropped_reminders = [message for message in reminders if message not in self.reminders]

        self.groups = self._grouped([message for message in rest if message["role"] not in INSTRUCTING])
        self.finished = len(self.groups)  # How many groups await no result.
        self.pending: list[Message] = []
        if self.groups and conversation.unanswered(self.groups[-1].messages):
            self.finished -= 1
            self.pending = self._shortened(self.groups[-1], int(budget * _PENDING_SHARE))
        self.room = budget - size([*self.system, *self.reminders, *self.pending])
        self.archive = self._archive(self.finished)

    def keep(self, original: str) -> str:
        id = markers.id_of(original)
        self.originals[id] = original
        return id

    def run(self) -> Compacted:
        self._restore_latest_request()
        turns = [*self.earlier.turns, *(turn for group in self.groups for turn in group.said)]
        hidden: list[str] = []
        # Notes only add to the words, so they are not worked out for words that overflow without them.
        may_fit = not self.earlier.ranked and self._spare(turns, hidden) >= 0
        shown = statements.noted(turns) if may_fit else []
        if not may_fit or self._spare(shown, hidden) < 0:
            choice = self._choose(turns)
            shown, hidden = [choice.shown], choice.hidden
            for group in self.groups:
                group.said = []
        messages = self._with_work(shown, hidden)
        if size(messages) > self.budget:
            raise CompactionError(
                f"a budget of {self.budget} tokens is too small: the system messages, any calls that await their "
                f"results and one marker take {size(messages)}"
            )
        return Compacted(messages, self._referenced(messages), len({*self.earlier.hidden, *hidden}))

    def _grouped(self, messages: Sequence[Message]) -> list[_Group]:
        groups = [_Group(group) for group in conversation.groups(messages)]
        group_at = [group for group in groups for _ in group.messages]
        past = events.read([chatform.item_of(message) for message in messages])
        self.originals |= past.attachments
        for event in past.events:
            group_at[event.index].events.append(event)
        for group in groups:
            group.turns = turns_in(group.events, self.keep)
            group.said = [turn.short for turn in group.turns]
        return groups

    def _restore_latest_request(self) -> None:
        """What was pasted into the latest request is what the agent is working on, so it stays if there is room."""
        spoken = [group for group in self.groups if group.turns]
        if not spoken:
            return
        whole = [turn.whole for turn in spoken[-1].turns]
        others = [*self.earlier.turns, *(turn for group in spoken[:-1] for turn in group.said)]
        if weight("".join([*others, *whole])) <= self.room / 2:
            spoken[-1].said = whole

    def _choose(self, turns: list[str]) -> statements.Choice:
        def fits(choice: statements.Choice) -> bool:
            return self._spare([choice.shown], choice.hidden) >= 0

        settled = len(self.earlier.turns) if self.earlier.ranked else 0
        # The estimate errs a little upwards, since `fits` can only take statements away.
        room = self._spare([], turns) + 2
        return statements.choose(turns, fits, room, settled, self._is_answered())

    def _is_answered(self) -> bool:
        """Whether the assistant has the last word, and it is neither a call nor a question."""
        if not self.groups or self.pending:
            return False
        last = self.groups[-1].messages[-1]
        return last["role"] == "assistant" and not re.search("[?？]", "".join(conversation.texts(last)))

    def _spare(self, turns: Sequence[str], hidden: Sequence[str]) -> int:
        """The room that a head with these words leaves."""
        all_hidden = [*self.earlier.hidden, *hidden]
        draft = head.write(statements.BETWEEN.join(turns), self.archive, all_hidden, lambda text: _DEAREST_ID)
        return self.room - size([draft])

    def _head(self, turns: Sequence[str], hidden: Sequence[str], archive: str) -> Message:
        return head.write(statements.BETWEEN.join(turns), archive, [*self.earlier.hidden, *hidden], self.keep)

    def _archive(self, cut: int) -> str:
        messages = [message for group in self.groups[:cut] for message in group.messages]
        return head.archive_of(self.earlier, [*messages, *self.dropped_reminders], self.keep)

    def _with_work(self, turns: list[str], hidden: Sequence[str]) -> list[Message]:
        """Spends what the user's words leave on the client's rules, the work log and the recent steps."""
        spare = self._spare(turns, hidden) - size([_CONTINUE, {"role": "assistant", "content": _NO_WORKLOG}]) - _SLACK
        rules, unshown = self._rules(int(spare * _RULES_SHARE))
        spare -= size(rules)
        whole_log = self._worklog(len(self.groups), unshown)
        while spare > 0:
            reserved = weight(whole_log.text(int(spare * _WORKLOG_SHARE)))
            cut, recent, cost = self._recent(spare - reserved)
            recent = self._after_worklog(self._worklog(cut, unshown).text(spare - cost), recent)
            in_recent = sum(len(group.said) for group in self.groups[cut:])
            first = self._head(turns[: len(turns) - in_recent], hidden, self._archive(cut))
            messages = [*self.system, first, *rules, *self.reminders, *recent]
            over = size(messages) - self.budget
            if over <= 0:
                return messages
            spare -= over + _SLACK
        return [*self.system, self._head(turns, hidden, self.archive), *self.reminders, *self.pending]

    def _rules(self, room: int) -> tuple[list[Message], dict[Event, str]]:
        """The newest of the client's instructions that fit, and a marker for each of the others."""
        messages: list[Message] = []
        unshown: dict[Event, str] = {}
        later: set[str] = set()
        for event in reversed([event for group in self.groups for event in group.events]):
            text, name = _instructions_in(event)
            mode = _MODE.match(text)
            key = mode[1] if mode else text
            if not text or key in later:
                continue
            later.add(key)
            message = {"role": "user", "content": text}
            # What a tool printed never goes out in the user's name, nor does a text that would then pass for theirs.
            may_send = isinstance(event, Speech) and voices.voice_of(text) == "rules"
            if may_send and size([message]) <= room:
                messages.insert(0, message)
                room -= size([message])
            else:
                unshown[event] = markers.marker(self.keep(text), f"unfold for {name}")
        return messages, unshown

    def _worklog(self, cut: int, unshown: dict[Event, str]) -> WorkLog:
        return WorkLog(self.earlier.worklog, [event for group in self.groups[:cut] for event in group.events], unshown)

    def _after_worklog(self, log: str, recent: list[Message]) -> list[Message]:
        starts_with_user = bool(recent) and recent[0]["role"] == "user"
        if not log and not starts_with_user:
            return recent
        recent = head.with_worklog(log or _NO_WORKLOG, recent)
        awaits_reply = not self.pending and (not self.groups or self.groups[-1].messages[-1]["role"] != "assistant")
        if awaits_reply and recent[-1]["role"] == "assistant":
            recent.append(_CONTINUE)
        return recent

    def _recent(self, room: int) -> tuple[int, list[Message], int]:
        """The index of the first group that stays, the messages from there on, and what they add to the size."""
        cut, recent, spent = self.finished, self.pending, 0
        while cut:
            group = self.groups[cut - 1]
            was_ranked = bool(group.turns) and not group.said
            if was_ranked or any(conversation.faults([*group.messages, _CONTINUE])):
                break
            # The model has not yet read the last results, so they get more room than the others.
            limit = room // 8 if recent else room // 2
            shortened = self._shortened(group, max(100, limit))
            cost = size(shortened) - sum(map(weight, group.said))
            if spent + cost > room:
                break
            cut -= 1
            recent = [*shortened, *recent]
            spent += cost
        return cut, recent, spent

    def _shortened(self, group: _Group, limit: int) -> list[Message]:
        """A recent group with its bulk folded. Thinking goes, since its signature covers the history before it."""
        replies = [
            event.output for event in group.events if isinstance(event, Step) and steps.kind_of(event) == "reply"
        ]

        def from_tool(text: str) -> str:
            return text if any(text in reply for reply in replies) else pastes.shortened(text, limit, self.keep)

        def from_user(text: str) -> str:
            own = voices.typed(text)
            if own:
                return text if own in group.said or own != text else pastes.without_pastes(text, self.keep)
            return text if len(text) <= limit else f"[infold: {markers.marker(self.keep(text), 'a client notice')}]"

        kept = []
        for message in group.messages:
            message = chatform.rewritten(message, from_user if message["role"] == "user" else str, from_tool)
            message = chatform.without_thinking(message)
            if message["role"] != "assistant" or not conversation.is_empty(message):
                kept.append(message)
        return kept

    def _referenced(self, messages: Sequence[Message]) -> dict[str, str]:
        """The originals that the messages lead to. Others were made for drafts that did not fit."""
        found: dict[str, str] = {}
        unread = [conversation.transcript(messages)]
        while unread:
            for id in markers.ids_in(unread.pop()):
                if id in self.originals and id not in found:
                    found[id] = self.originals[id]
                    unread.append(found[id])
        return found


def _instructions_in(event: Event) -> tuple[str, str]:
    """The text of a skill, a rules file or a mode's prompt, and a name for it. Both are empty for any other event."""
    if isinstance(event, Speech) and event.voice == "rules":
        first_line = event.text.strip().partition("\n")[0]
        return event.text, markers.defused(excerpts.line(first_line, 80))
    if isinstance(event, Step) and steps.kind_of(event) == "rules":
        return event.output, markers.defused(steps.subject(event.call, 120))
    return "", ""


def _newest(reminders: Sequence[Message], room: int) -> list[Message]:
    """System messages from the middle of the conversation: each once, and the newest if not all fit."""
    kept: list[Message] = []
    for message in reversed(reminders):
        cost = size([message])
        if message not in kept and cost <= room:
            kept.insert(0, message)
            room -= cost
    return kept
