"""Qwen Code: `projects/*/chats/*.jsonl`. Its records look like Claude Code's, and hold messages in Gemini's form."""

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.forms import add_message
from infold.transcripts.model import Billing, Json
from infold.wire.base import string, table
from infold.wire.model import Usage

_USAGE = ("promptTokenCount", "cachedContentTokenCount", "candidatesTokenCount", "thoughtsTokenCount")


class Qwen(Reader):
    client = "qwen"

    @staticmethod
    def claims(record: Json) -> bool:
        is_its_own = "parts" in table(record.get("message")) or "systemPayload" in record
        return "sessionId" in record and "parentUuid" in record and is_its_own

    def add(self, record: Json) -> None:
        kind = record.get("type")
        self.draft.now = seconds(record.get("timestamp"))
        self.draft.about.cwd = self.draft.about.cwd or string(record.get("cwd"))
        if kind in ("user", "assistant", "tool_result"):
            add_message(self.draft, record["message"])
            self._bill(record)
        elif record.get("subtype") == "chat_compression":
            self.draft = self.next_stretch(self.draft)
            for message in record["systemPayload"].get("compressedHistory") or ():
                add_message(self.draft, message)
        elif kind != "system":
            self.unknown(kind)

    def _bill(self, record: Json) -> None:
        prompt, read, output, thinking = counts(record.get("usageMetadata"), *_USAGE)
        model = string(record.get("model"))
        self.draft.about.model = model or self.draft.about.model
        if prompt:
            # On OpenAI's APIs, which Qwen Code mostly uses, the thinking is a part of the output.
            self.draft.bill(Usage(max(0, prompt - read), read, output=output), Billing(model, thinking=thinking))
