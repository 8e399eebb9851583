"""A conversation as JSON in the form of any API: `{"messages": [...]}`, a bare list, or one message a line."""

from dataclasses import replace

from infold.transcripts.base import Reader, seconds
from infold.transcripts.draft import Draft
from infold.transcripts.forms import add_message, blocks_of, tools_of
from infold.transcripts.model import Json, text_of
from infold.wire.base import string

_LISTS = ("messages", "input", "contents")


class Plain(Reader):
    client = "json"
    _documents = 0

    @staticmethod
    def claims(record: Json) -> bool:
        return any(map(_is_message, _messages(record) or [record]))

    def add(self, record: Json) -> None:
        messages = _messages(record)
        if messages is None:
            self._add(self.draft, record)
            return
        self._documents += 1
        draft = Draft(replace(self.draft.about, model=string(record.get("model")), cwd=string(record.get("cwd"))))
        if self._documents > 1:
            draft.about.id += f"/{self._documents}"
        draft.about.tools = tools_of(record.get("tools"))
        system = record.get("system") or record.get("instructions") or record.get("systemInstruction")
        draft.instruct(text_of(blocks_of(system.get("parts") if isinstance(system, dict) else system)))
        times = record.get("times")
        for at, message in enumerate(messages):
            draft.now = seconds(times[at]) if isinstance(times, list) and at < len(times) else None
            self._add(draft, message)
        self.ready += draft.finish()

    def _add(self, draft: Draft, message: Json) -> None:
        with self.tolerant():
            if not add_message(draft, message):
                self.unknown(message.get("role") or message.get("type"))


def _messages(record: Json) -> list[Json] | None:
    return next((record[key] for key in _LISTS if isinstance(record.get(key), list)), None)


def _is_message(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    return "call_id" in item or (
        item.get("role") in ("user", "assistant", "model") and not item.keys().isdisjoint(("content", "parts"))
    )
