"""OpenCode: one SQLite database, whose `message` and `part` rows hold JSON. It is opened read-only."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from infold.transcripts.base import Reader, counts, seconds
from infold.transcripts.draft import Draft
from infold.transcripts.forms import blocks_of
from infold.transcripts.model import Billing, Conversation, Json
from infold.wire.base import string
from infold.wire.model import Usage

_BOOKKEEPING = ("agent", "file", "patch", "retry", "snapshot", "step-start", "subtask", "compaction")
_PARTS = """
    SELECT message.id, message.time_created, message.data, part.data
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ? ORDER BY message.time_created, message.id, part.id
"""


def records(path: Path, wanted: Callable[[str], bool]) -> Iterator[Json | None]:
    """Each session whose directory is wanted, followed by its messages with their parts. None for a broken row."""
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        database.text_factory = lambda data: data.decode(errors="replace")
        for session, directory in database.execute("SELECT id, directory FROM session ORDER BY time_created"):
            if not wanted(string(directory)):
                continue
            yield {"session": session, "directory": directory}
            for (_, created, data), rows in groupby(database.execute(_PARTS, (session,)), lambda row: row[:3]):
                message, parts = _object(data), [_object(row[3]) for row in rows]
                yield from (None for part in parts if part is None)
                yield message and {"message": message, "created": created, "parts": list(filter(None, parts))}


def _object(data: str) -> Json | None:
    try:
        value = json.loads(data)
    except (ValueError, TypeError):
        return None
    return value if isinstance(value, dict) else None


class OpenCode(Reader):
    client = "opencode"

    def add(self, record: Json) -> None:
        if "session" in record:
            self.finish()
            self.draft = Draft(
                Conversation(self.client, self.path, str(record["session"]), string(record["directory"]))
            )
            return
        message = record["message"]
        self.draft.now = seconds(record["created"])
        if message["role"] == "user":
            for part in record["parts"]:
                if part.get("type") == "text" and not part.get("ignored"):
                    self.draft.say(blocks_of(part))
        elif message.get("summary") is True:  # The reply that compacts the history, and opens the next stretch.
            self.draft = self.next_stretch(self.draft)
            self.draft.say(blocks_of([part for part in record["parts"] if part.get("type") == "text"]))
        else:
            self.draft.about.model = string(message.get("modelID")) or self.draft.about.model
            self._add_steps(record["parts"], message)

    def _add_steps(self, parts: list[Json], message: Json) -> None:
        """A message may hold several model calls, each closed by a `step-finish` part with its usage."""
        step: list[Json] = []
        for part in parts:
            if part.get("type") == "step-finish":
                self._add_step(step, part.get("tokens") or message.get("tokens") or {})
                step = []
            elif part.get("type") not in _BOOKKEEPING:
                step.append(part)
        if step:
            self._add_step(step, message.get("tokens") or {})

    def _add_step(self, parts: list[Json], tokens: Json) -> None:
        reply = self.draft.reply()
        sent, output, reasoning = counts(tokens, "input", "output", "reasoning")
        read, write = counts(tokens.get("cache"), "read", "write")
        if sent + read + write:
            usage = Usage(sent, read, write, output=output + reasoning)
            self.draft.bill(usage, Billing(self.draft.about.model, thinking=reasoning))
        calls = [part for part in parts if part.get("type") == "tool"]
        for part in parts:
            if part.get("type") == "text":
                reply.blocks += blocks_of(part)
            elif part.get("type") == "tool":
                self.draft.call(string(part.get("callID")), string(part.get("tool")), part["state"].get("input"))
            elif part.get("type") != "reasoning":
                self.unknown(part.get("type"))
        for part in calls:
            state = part["state"]
            if state.get("status") in ("completed", "error"):
                # The exit code is shown to the user, though not to the model.
                failed = state["status"] == "error" or bool((state.get("metadata") or {}).get("exit"))
                self.draft.now = seconds((state.get("time") or {}).get("end")) or self.draft.now
                text = string(state.get("output") or state.get("error"))
                self.draft.result(string(part.get("callID") or part.get("tool")), text, failed)
