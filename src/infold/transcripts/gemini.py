"""Gemini CLI: `tmp/PROJECT/chats/session-*`, as one JSON document or as a log of changes to one.

The client goes back and shortens old results. The model saw them whole, so such a change only fills in what is missing.
"""

from collections.abc import Container
from pathlib import Path

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.draft import Draft
from infold.transcripts.forms import add_message, blocks_of, gemini_answer, parts_of
from infold.transcripts.model import Billing, Json, Tally, text_of
from infold.wire.base import string
from infold.wire.model import Usage

_NOTICES = ("info", "warning", "error")


def project_root(path: Path) -> str:
    """A session holds only a hash of its project's path. Newer versions write the path beside the `chats` folder."""
    for folder in path.absolute().parents[:3]:
        if folder.name == "chats":
            try:
                return (folder.parent / ".project_root").read_text(encoding="utf-8").strip()
            except (OSError, ValueError):
                break
    return ""


class Gemini(Reader):
    client = "gemini"

    def __init__(self, path: Path, tally: Tally) -> None:
        super().__init__(path, tally)
        self.draft.about.cwd = project_root(path)
        self._messages: dict[str, Json] = {}

    @staticmethod
    def claims(record: Json) -> bool:
        if "sessionId" in record and "type" not in record:
            return "projectHash" in record or "startTime" in record
        if "$set" in record:
            return True
        messages = parts_of(record.get("messages"))
        if messages:
            return messages[0].get("type") == "gemini" or _is_turn(messages[0])
        return record.get("type") == "gemini"

    def add(self, record: Json) -> None:
        if "$rewindTo" in record:
            self._rewind(record["$rewindTo"])
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "$set" in record:
            if "messages" in record["$set"]:
                self._replace(parts_of(record["$set"]["messages"]))
        elif "type" in record:
            self._put(record)
        elif "sessionId" in record or "messages" in record:
            self.draft.about.id = string(record.get("sessionId")) or self.draft.about.id
            for message in parts_of(record.get("messages")):
                self._put(message)
        else:
            self.unknown(next(iter(record), ""))

    def finish(self) -> None:
        self._write()
        super().finish()

    def _rewind(self, first_undone: object) -> None:
        ids = list(self._messages)
        if first_undone in ids:
            for id in ids[ids.index(str(first_undone)) :]:
                del self._messages[id]

    def _put(self, message: Json) -> None:
        if message.get("type") in ("user", "gemini"):
            self._messages[string(message.get("id")) or f"#{len(self._messages)}"] = message
        elif message.get("type") not in _NOTICES:
            self.unknown(message.get("type"))

    def _replace(self, messages: list[Json]) -> None:
        self._drop(self._messages.keys() - {message.get("id") for message in messages})
        for message in messages:
            if message.get("id") in self._messages:
                self._fill(message)
            else:
                self._put(message)
        self._order([string(message.get("id")) for message in messages])

    def _patch(self, patch: Json) -> None:
        for change in (patch, *patch.get("updates", ())):
            self._fill(change)
        self._drop(set(patch.get("removeIds", ())))
        self._order(patch.get("orderIds", []))

    def _fill(self, change: Json) -> None:
        message = self._messages.get(string(change.get("id")))
        if not message:
            return
        calls = {call.get("id"): call for call in parts_of(message.get("toolCalls"))}
        for call in parts_of(change.get("toolCalls")):
            known = calls.get(call.get("id"), {})
            calls[call.get("id")] = known if known.get("result") else known | call
        message.update({key: value for key, value in change.items() if not message.get(key)})
        message["toolCalls"] = list(calls.values())

    def _drop(self, ids: Container[str]) -> None:
        """Replies that leave the history were compacted away. What came last is the summary that replaces them."""
        if any(id in ids and message["type"] == "gemini" for id, message in self._messages.items()):
            self._write()
            self.draft = self.next_stretch(self.draft)
        self._messages = {id: message for id, message in self._messages.items() if id not in ids}

    def _order(self, ids: list[str]) -> None:
        for id in ids:
            if id in self._messages:
                self._messages[id] = self._messages.pop(id)

    def _write(self) -> None:
        for message in self._messages.values():
            self.draft.now = seconds(message.get("timestamp"))
            with self.tolerant():
                if message["type"] == "user":
                    add_message(self.draft, {"role": "user", "content": message.get("content")})
                else:
                    _add_reply(self.draft, message)


def _is_turn(message: Json) -> bool:
    return message.get("type") in ("user", *_NOTICES) and "role" not in message


def _add_reply(draft: Draft, message: Json) -> None:
    calls, content = parts_of(message.get("toolCalls")), message.get("content")
    add_message(draft, {"role": "model", "content": blocks_of(content) if calls else content})
    draft.reply()
    draft.about.model = string(message.get("model")) or draft.about.model
    sent, read, output, thoughts = counts(message.get("tokens"), "input", "cached", "output", "thoughts")
    if sent:
        usage = Usage(input=max(sent - read, 0), read=read, output=output + thoughts)
        draft.bill(usage, Billing(draft.about.model, thinking=thoughts))
    for call in calls:
        draft.call(string(call.get("id")), string(call.get("name")), call.get("args"))
    for call in calls:
        _add_result(draft, call)


def _add_result(draft: Draft, call: Json) -> None:
    parts = parts_of(call.get("result"))
    failed = call.get("status") in ("error", "cancelled")
    if not parts and not failed:
        return
    blocks, answer = blocks_of(parts), _own_answer(call, parts)
    if answer:
        text, is_error = gemini_answer(answer)
        failed |= is_error
        beside = blocks
    else:
        text = text_of(blocks) if parts else string(call.get("resultDisplay"))
        beside = [block for block in blocks if block["type"] != "text"]
    draft.now = seconds(call.get("timestamp")) or draft.now
    content = blocks_of(text) + beside if beside else text
    draft.result(string(call.get("id") or call.get("name")), content, failed)


def _own_answer(call: Json, parts: list[Json]) -> Json | None:
    """After a rewrite, each call holds the answers to all the calls of its reply."""
    answers: list[Json] = [part["functionResponse"] for part in parts if "functionResponse" in part]
    for answer in answers:
        if answer.get("id") == call.get("id"):
            return answer
    return answers[0] if answers else None
