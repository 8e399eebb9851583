"""The ledger's rows for a run by hook. No request passes through infold there, so the usage is the transcript's.

A view takes its result's place for good, so each fold saves its tokens in every later request of that conversation.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from infold import markers, tokens, transcripts
from infold.engine import outgoing
from infold.library import unfold_tool
from infold.policy import ledger
from infold.policy.cache import LONG, LOOK_BACK, SHORT, Rule, Turn
from infold.policy.ledger import Act, Facts, Row
from infold.store import Store
from infold.transcripts import Conversation, text_of
from infold.transcripts.model import Json
from infold.wire import formats
from infold.wire.model import Usage
from infold.wire.toolset import is_unfold

_UNFOLD = "mcp__infold__unfold"

Folds = Mapping[str, Sequence[Act]]  # By the id of their call.


def transcripts_of(session: str, claude_folder: Path) -> list[Path]:
    """The session's own file, and the folder with those of its subagents."""
    projects = claude_folder / "projects"
    return [*projects.glob(f"*/{session}.jsonl"), *projects.glob(f"*/{session}/subagents")]


def rows_in(store: Store, paths: Sequence[Path], folds: Folds, project: str) -> list[Row]:
    """One for each reply so far, oldest first. `folds` are those of this run."""
    rows: list[Row] = []
    for conversation in transcripts.read(paths):
        earlier = list(store.rows(conversation=_name_of(conversation.id)))
        rows += _rows(conversation, {**_folds_in(earlier), **folds}, project)
    return sorted(rows, key=lambda row: row.time)


def record(store: Store, paths: Sequence[Path], folds: Folds, since: float, project: str) -> list[Row]:
    """Writes and returns the rows of the replies from `since` on."""
    rows = [row for row in rows_in(store, paths, folds, project) if row.time >= since]
    conversations = {row.conversation for row in rows}
    known = {row.id for conversation in conversations for row in store.rows(conversation=conversation)}
    written = [row for row in rows if row.id not in known]
    store.record([], written)
    return written


def _name_of(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def _folds_in(rows: Sequence[Row]) -> Folds:
    """A resumed run saves by the folds of the runs before it. By hook, an act's `pin` is the id of its call."""
    folds: dict[str, list[Act]] = {}
    for act in (act for row in rows for act in row.acts):
        folds.setdefault(act.pin, []).append(act)
    return folds


def _rows(conversation: Conversation, folds: Folds, project: str) -> Iterator[Row]:
    history = _History(conversation, folds)
    previous: Turn | None = None
    for at, message in enumerate(conversation.messages):
        usage = conversation.usage[at]
        if usage and conversation.times:
            turn = history.turn(conversation.times[at], usage, previous)
            rule = Rule(turn.lifetime, stated=True, look_back=LOOK_BACK)
            facts = Facts(usage, turn, previous, rule, history.ends_in_fetch)
            billing = conversation.billing[at]
            yield Row(
                id=_name_of(f"{conversation.id} {at}") + turn.conversation,
                time=turn.time,
                conversation=turn.conversation,
                project=project,
                client=conversation.client,
                wire=formats.MESSAGES.name,
                model=billing.model or conversation.model,
                purpose="fetch" if facts.is_fetch else "request",
                status=200,
                finished=True,
                usage=usage,
                baseline=ledger.baseline(facts),
                tokens_before=turn.tokens,
                tokens_after=turn.sent,
                idle=turn.time - previous.time if previous else None,
                lifetime=turn.lifetime,
                acts=tuple(history.newest_acts),
                removed=dict(history.removed),
                fetched=tuple(history.newest_fetches),
                charges=billing.charges,
                rates=billing.rates,
                thinking=billing.thinking,
            )
            previous = turn
        history.add(message)


class _History:
    """What the messages so far come to."""

    def __init__(self, conversation: Conversation, folds: Folds) -> None:
        self._conversation = conversation
        self._folds = folds
        self._tools: dict[str, str] = {}  # By the id of a call.
        self._folded_tools: dict[str, str] = {}  # By the id of an original.
        self._saved = 0
        self._own = tokens.count(json.dumps(unfold_tool() | {"name": _UNFOLD}))
        self.removed: dict[str, int] = {}
        self.newest_acts: list[Act] = []
        self.newest_fetches: list[str] = []
        self.ends_in_fetch = False

    def add(self, message: Json) -> None:
        calls = [block for block in message["content"] if block["type"] == "tool_use"]
        self._tools |= {call["id"]: call["name"] for call in calls}
        results = [block for block in message["content"] if block["type"] == "tool_result"]
        fetches = [result for result in results if is_unfold(self._tools[result["tool_use_id"]])]
        self.ends_in_fetch = bool(results) and len(fetches) == len(results)

        self.newest_acts = [act for result in results for act in self._folds.get(result["tool_use_id"], ())]
        for act in self.newest_acts:
            self._saved += act.before - act.after
            self.removed[act.tool] = self.removed.get(act.tool, 0) + act.before - act.after
            self._folded_tools[act.original] = act.tool
        self.newest_fetches = []
        for fetch in fetches:
            self._add_fetch(text_of(fetch["content"]))

    def _add_fetch(self, text: str) -> None:
        size = tokens.count(text)
        self._own += size + outgoing.FETCH_CALL_TOKENS
        for id in markers.ids_in(text)[:1]:
            if tool := self._folded_tools.get(id):
                self.newest_fetches.append(tool)
                self.removed[tool] -= size

    def turn(self, time: float, usage: Usage, previous: Turn | None) -> Turn:
        """A transcript lacks the system prompt, so the request's size is the provider's own count."""
        lifetime = previous.lifetime if previous else SHORT
        return Turn(
            key="",
            head="",
            conversation=_name_of(self._conversation.id),
            calls=previous.calls + 1 if previous else 1,
            time=time,
            used=time,
            lifetime=LONG if usage.write_long else lifetime,
            items=0,
            model=self._conversation.model,
            tokens=usage.prompt + self._saved,
            sent=usage.prompt,
            own=self._own,
            usage=usage,
        )
