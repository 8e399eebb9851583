"""GitHub Copilot CLI: `session-state/SESSION/events.jsonl`, with one line for each event."""

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.forms import as_notice, blocks_of
from infold.transcripts.model import Billing, Json
from infold.wire.base import string, table
from infold.wire.model import Usage


class Copilot(Reader):
    """Most kinds of event are for the screen, so one that is not known is passed over without a word."""

    client = "copilot"
    _usage: Json | None = None  # It is recorded just before its reply.

    @staticmethod
    def claims(record: Json) -> bool:
        return record.get("type") == "session.start" and "sessionId" in table(record.get("data"))

    def add(self, record: Json) -> None:
        kind, data = record["type"], table(record.get("data"))
        if record.get("agentId") or data.get("parentToolCallId"):  # A subagent's events are mixed in.
            return
        self.draft.now = seconds(record.get("timestamp"))
        if kind == "session.start":
            self.draft.about.id = string(data["sessionId"])
            self.draft.about.cwd = string(table(data.get("context")).get("cwd"))
        elif kind == "system.message" and not self.draft.about.system:
            self.draft.about.system = string(data.get("content"))
        elif kind == "user.message":
            self.draft.say(blocks_of(string(data.get("content"))))
        elif kind == "session.usage_record":
            self._usage = table(data.get("usage"))
        elif kind == "assistant.message":
            self._add_reply(data)
        elif kind == "tool.execution_complete":
            text = table(data.get("result")).get("content") or table(data.get("error")).get("message")
            self.draft.result(string(data.get("toolCallId")), string(text), data.get("success") is False)
        elif kind == "session.compaction_complete" and data.get("success"):
            self.draft = self.next_stretch(self.draft)
            self.draft.say(blocks_of(as_notice(string(data.get("summaryContent")))))

    def _add_reply(self, data: Json) -> None:
        model = string(data.get("model"))
        self.draft.about.model = model or self.draft.about.model
        reply = self.draft.reply()
        if text := string(data.get("content")).strip():
            reply.blocks += blocks_of(text)
        for call in data.get("toolRequests") or ():
            self.draft.call(string(call.get("toolCallId")), string(call.get("name")), call.get("arguments"))
        names = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
        prompt, read, written, output = counts(self._usage, *names)
        if prompt:
            self.draft.bill(Usage(max(0, prompt - read - written), read, written, output=output), Billing(model))
        self._usage = None
