"""Recordings by `infold proxy --record` or by Headroom: one line for each request, which repeats the earlier ones."""

import json
from dataclasses import replace
from pathlib import Path

from infold.transcripts.base import Reader, seconds
from infold.transcripts.draft import Draft
from infold.transcripts.forms import add_message
from infold.transcripts.model import Conversation, Json, Tally
from infold.wire.base import string

_OPEN_AT_ONCE = 64  # The conversation that has been quiet longest is then taken to be over.


class Recording(Reader):
    client = "recording"

    def __init__(self, path: Path, tally: Tally) -> None:
        super().__init__(path, tally)
        self._open: list[tuple[list[int], Conversation]] = []  # The longest request of each, the latest last.
        self._started = 0

    @staticmethod
    def claims(record: Json) -> bool:
        return "original_messages" in record

    def add(self, record: Json) -> None:
        if not self.claims(record):
            self.unknown(record.get("type", "a line without original_messages"))
            return
        draft = Draft(replace(self.draft.about, model=string(record.get("model")), all_sent=True))
        draft.now = seconds(record.get("ts"))
        for item in record["original_messages"]:
            if not add_message(draft, item):
                self.unknown(item.get("type"))
        for request in draft.finish():
            self._join(request)

    def finish(self) -> None:
        self.ready += [conversation for _, conversation in self._open]

    def _join(self, request: Conversation) -> None:
        trail = _trail(request)
        earlier = [at for at, (known, _) in enumerate(self._open) if trail[: len(known)] == known]
        if earlier:
            _, before = self._open.pop(max(earlier, key=lambda at: len(self._open[at][0])))
            request.id = before.id
            if before.times and request.times:  # The first new message is the reply to the earlier request.
                known = [*before.times, before.times[-1]][: len(request.times)]
                request.times[: len(known)] = known
        elif any(known[: len(trail)] == trail for known, _ in self._open):  # A retry, or lines out of order.
            return
        else:
            self._started += 1
            request.id += f"/{self._started}"
        self._open.append((trail, request))
        if len(self._open) > _OPEN_AT_ONCE:
            self.ready.append(self._open.pop(0)[1])


def _trail(request: Conversation) -> list[int]:
    """The opening and the replies. Clients rewrite old results and move reminders, but they leave these alone."""
    return [hash(json.dumps(m["content"], sort_keys=True)) for m in (request.messages[0], *request.messages[1::2])]
