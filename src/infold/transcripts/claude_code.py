"""Claude Code: `projects/*/SESSION.jsonl`, with one line for each block, and the same for each subagent."""

from dataclasses import replace
from pathlib import Path

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.draft import Draft
from infold.transcripts.forms import add_message, add_results, as_notice, blocks_of, tools_of
from infold.transcripts.model import Billing, Json, Tally, text_of
from infold.wire.base import string, table
from infold.wire.model import Answer
from infold.wire.usage import hear_messages

# Records that the model never sees. `progress` echoes what a subagent's own file holds.
_BOOKKEEPING = frozenset(
    """agent-color agent-name agent-setting ai-title api-request api-request-blob api-request-route api-request-shape
    atis-latch attachment attribution-snapshot call-started content-replacement cost-state custom-title
    file-history-snapshot last-prompt mode permission-mode pr-link progress queue-operation summary system tag
    tools-used worktree-state""".split()  # noqa: SIM905
)
_USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


class ClaudeCode(Reader):
    client = "claude-code"

    def __init__(self, path: Path, tally: Tally) -> None:
        super().__init__(path, tally)
        self._drafts: dict[str, Draft] = {}  # By subagent, with "" for the main thread.
        self._threads: dict[str, str] = {}  # The subagent of each record read so far.

    @staticmethod
    def claims(record: Json) -> bool:
        kind = string(record.get("type"))
        if kind in ("user", "assistant"):
            return isinstance(record.get("message"), dict)
        return kind in _BOOKKEEPING and bool(record.keys() & {"sessionId", "leafUuid", "messageId"})

    def add(self, record: Json) -> None:
        kind, uuid = string(record.get("type")), string(record.get("uuid"))
        if kind not in ("user", "assistant") and kind not in _BOOKKEEPING:
            self.unknown(kind)
            return
        if kind == "api-request-shape":
            self._set_up(record["shape"])
        if uuid in self._threads:  # Resuming writes earlier records again.
            return
        thread = self._thread(record)
        if uuid:
            self._threads[uuid] = thread
        if thread not in self._drafts:
            name = self.draft.about.id
            self._drafts[thread] = Draft(replace(self.draft.about, id=name if thread in name else f"{name}/{thread}"))
        draft = self._drafts[thread]
        draft.about.cwd = draft.about.cwd or string(record.get("cwd"))
        draft.now = seconds(record.get("timestamp"))
        if record.get("subtype") == "compact_boundary" or (record.get("isCompactSummary") and draft.last_reply):
            draft = self._drafts[thread] = self.next_stretch(draft)
        if kind == "user" and record.get("isMeta"):
            add_results(draft, record["message"].get("content"))
            draft.say([_from_the_client(block) for block in blocks_of(record["message"].get("content"))])
        elif kind == "user":
            add_message(draft, record["message"] | {"role": kind})
        elif kind == "assistant":
            _add_reply(draft, record["message"])
        elif kind == "attachment" and record["attachment"].get("type") == "queued_command":
            draft.say(blocks_of(record["attachment"].get("prompt")))  # What the user typed while the agent worked.

    def finish(self) -> None:
        for draft in self._drafts.values():
            self.ready += draft.finish()

    def _set_up(self, shape: Json) -> None:
        """Newer versions record the system prompt and the tools. A request without tools is a side errand."""
        for about in (draft.about for draft in (self.draft, *self._drafts.values()) if not draft.about.tools):
            about.tools = tools_of(shape.get("tools"))
            about.system = text_of(shape.get("system")) if about.tools else ""

    def _thread(self, record: Json) -> str:
        """Early versions mix their subagents into the main file, told apart only by their chains of parents."""
        if not record.get("isSidechain"):
            return ""
        parent = self._threads.get(string(record.get("parentUuid")))
        return string(record.get("agentId")) or parent or string(record.get("uuid")) or "subagent"


def _from_the_client(block: Json) -> Json:
    """A skill's text has the user's role. The model read it, so it stays, tagged as the client's other notices are."""
    if "text" not in block:
        return block
    return block | {"text": as_notice(block["text"])}


def _add_reply(draft: Draft, message: Json) -> None:
    model = string(message.get("model"))
    if model == "<synthetic>":  # A notice from the client, such as an API error.
        return
    draft.about.model = model or draft.about.model
    add_message(draft, message | {"role": "assistant"}, key=string(message.get("id")))
    recorded = table(message.get("usage"))
    told = Answer()
    hear_messages(recorded | dict(zip(_USAGE, counts(recorded, *_USAGE), strict=True)), told)
    # Each line of a reply repeats the usage, and the last has the final output count.
    if told.usage and told.usage.prompt:
        draft.bill(told.usage, Billing(model, told.charges, told.rates, told.thinking), string(message.get("id")))
