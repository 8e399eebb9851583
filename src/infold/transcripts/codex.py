"""Codex: `sessions/Y/M/D/rollout-*.jsonl`, with items of the Responses API among events for its interface."""

from typing import Any

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.forms import add_message, blocks_of
from infold.transcripts.model import Billing, Json, text_of
from infold.wire.base import string
from infold.wire.model import Usage

_KINDS = (
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "compacted",
    "world_state",
    "token_usage_record",
)
_USAGE = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


class Codex(Reader):
    client = "codex"
    _named = False
    _total: Any = None

    @staticmethod
    def claims(record: Json) -> bool:
        return record.get("type") in _KINDS and "payload" in record

    def add(self, record: Json) -> None:
        kind, about = record.get("type"), self.draft.about
        if kind not in _KINDS:
            self.unknown(kind)
            return
        payload = record["payload"]
        self.draft.now = seconds(record.get("timestamp"))
        if kind == "session_meta" and not self._named:  # A fork repeats its parent's, and a resume its own.
            about.id, about.cwd = string(payload.get("id")) or about.id, string(payload.get("cwd"))
            self.draft.instruct(text_of(blocks_of(payload.get("base_instructions") or payload.get("instructions"))))
            about.is_fork = bool(payload.get("forked_from_id"))
            self._named = True
        elif kind == "session_meta":
            about.is_fork |= string(payload.get("id")) not in ("", about.id.partition("#")[0])
        elif kind == "turn_context":
            about.model = string(payload.get("model")) or about.model
            about.cwd = about.cwd or string(payload.get("cwd"))
        elif kind == "response_item" and not add_message(self.draft, payload):
            self.unknown(payload.get("type"))
        elif kind == "event_msg" and payload.get("type") == "token_count" and payload.get("info"):
            self._add_usage(payload["info"])
        elif kind == "compacted":
            self.draft = self.next_stretch(self.draft)
            for item in payload.get("replacement_history") or [{"role": "user", "content": payload.get("message")}]:
                add_message(self.draft, item)

    def _add_usage(self, info: Json) -> None:
        total = info.get("total_token_usage")
        if total and total == self._total:  # The last count again, sent with new rate limits.
            return
        self._total = total
        sent, read, write, output = counts(info.get("last_token_usage"), *_USAGE)
        [thinking] = counts(info.get("last_token_usage"), "reasoning_output_tokens")
        if sent:
            usage = Usage(max(sent - read - write, 0), read, write, output=output)
            self.draft.bill(usage, Billing(self.draft.about.model, thinking=thinking))
