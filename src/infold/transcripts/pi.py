"""pi: `sessions/*/*.jsonl`, with a header and then one entry for each message."""

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.forms import as_notice, blocks_of
from infold.transcripts.model import Billing, Json, text_of
from infold.wire.base import string, table
from infold.wire.model import Usage

_BOOKKEEPING = ("context_edit", "custom", "label", "model_change", "session_info", "thinking_level_change", "usage")


class Pi(Reader):
    client = "pi"

    @staticmethod
    def claims(record: Json) -> bool:
        return record.get("type") == "session" and "cwd" in record and "timestamp" in record

    def add(self, record: Json) -> None:
        kind = record.get("type")
        self.draft.now = seconds(record.get("timestamp"))
        if kind == "session":
            self.draft.about.cwd = string(record["cwd"])
            self.draft.about.is_fork = "parentSession" in record
        elif kind == "message":
            self._add_message(record["message"])
        elif kind == "compaction":
            self.draft = self.next_stretch(self.draft)
            self._notice(record["summary"])
        elif kind in ("branch_summary", "custom_message"):
            self._notice(record.get("summary") or text_of(record.get("content")))
        elif kind not in _BOOKKEEPING:
            self.unknown(kind)

    def _add_message(self, message: Json) -> None:
        role, content = message["role"], message.get("content")
        if role == "user":
            self.draft.say(blocks_of(text_of(content)))
        elif role == "assistant":
            self._add_reply(message)
        elif role == "toolResult":
            self.draft.result(string(message.get("toolCallId")), text_of(content), bool(message.get("isError")))
        elif role == "bashExecution":  # A command that the user ran.
            if not message.get("excludeFromContext"):
                self._notice(f"{message['command']}\n{message['output']}")
        elif role != "system":
            self._notice(text_of(content))
        elif not self.draft.last_reply:
            self.draft.instruct("\n\n".join([text_of(content), *table(message.get("sections")).values()]).strip())

    def _add_reply(self, message: Json) -> None:
        model = string(message.get("model"))
        self.draft.about.model = model or self.draft.about.model
        reply = self.draft.reply()
        for part in message["content"]:
            if part["type"] == "toolCall":
                self.draft.call(string(part.get("id")), string(part.get("name")), part.get("arguments"))
            elif part["type"] == "text":
                reply.blocks += blocks_of(part["text"])
        names = ("input", "cacheRead", "cacheWrite", "cacheWrite1h", "output")
        plain, read, written, written_long, output = counts(message.get("usage"), *names)
        if plain + read + written:
            usage = Usage(plain, read, max(0, written - written_long), written_long, output)
            self.draft.bill(usage, Billing(model))

    def _notice(self, text: str) -> None:
        if text:
            self.draft.say(blocks_of(as_notice(text)))
