"""What the framework adapters share.

An adapter sees a request before the framework has written it out, and so before its cache breakpoints are placed.
It therefore folds new results only, and never ages old ones.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from infold.errors import InfoldError
from infold.integrations.host import books, faults
from infold.library import objects, session, tool
from infold.runtime import flight
from infold.runtime.flight import Flight, Incoming
from infold.wire import formats
from infold.wire.base import Json, Wire
from infold.wire.model import HUNG_UP, Answer, Usage


class MissingExtra(InfoldError, ImportError):
    """An adapter was imported without its framework."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtra(
            f"this adapter needs an extra; in infold's clone: pip install '.[{extra}]' ({error})"
        ) from error


def fold(wire: Wire, request: Json) -> tuple[Json, Flight | None]:
    """`request` with its views, sharing whatever did not change. Blocks."""
    with faults.contained("adapter"):
        engine = session.appending_engine()
        incoming = Incoming(wire, "generate", objects.to_json(request))
        books().wait(for_all=incoming.rests_on_answers)
        outgoing = flight.prepare(engine, incoming)
        if outgoing.exchange:
            if outgoing.body is not incoming.body:
                request = objects.patched(request, json.loads(incoming.body), json.loads(outgoing.body))
            return request, Flight(engine, outgoing.exchange, books())
    return request, None


def unfold(**arguments: Any) -> str:
    """What the unfold tool tells the model."""
    with faults.contained("adapter"):
        return tool.answer(session.appending_engine(), arguments)[0]
    return "infold cannot unfold now. Run the original call again."


def answer(
    prompt: int | None, read: int | None, written: int | None, output: int | None, long: int | None = None
) -> Answer:
    """As frameworks count: the prompt includes what was read and written, and that includes the `long` writes."""
    if not prompt:
        return Answer(200, finished=True)
    read = read or 0
    long = long or 0
    written = max(written or 0, long)
    uncached = max(0, prompt - read - written)
    usage = Usage(input=uncached, read=read, write=written - long, write_long=long, output=output or 0)
    return Answer(200, usage, finished=True)


def failure(error: BaseException) -> Answer:
    status = getattr(error, "status_code", None)
    if isinstance(status, int) and status >= 400:
        return Answer(status)
    return Answer(502 if isinstance(error, Exception) else HUNG_UP)


class Outline:
    """A framework's own messages, spelled as a request that the engine reads. It is never sent."""

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        self._system: list[str] = []
        self._messages: list[Json] = []
        self._tools: list[Json] = []
        self._results: list[tuple[int, str, Callable[[str], None]]] = []
        self._fields: Json = {"model": model}
        if settings.get("tool_choice") not in (None, "auto", "any", "required"):
            self._fields["tool_choice"] = {"type": "none"}
        if any(_lets_server_edit(name, value) for name, value in settings.items()):
            self._fields["context_management"] = {"edits": [{"type": "clear_tool_uses"}]}

    def tool(self, name: str, description: str | None, schema: Any) -> None:
        self._tools.append({"name": name, "description": description, "input_schema": schema})

    def text(self, role: str, text: str) -> None:
        if role == "system":
            self._system.append(text)
        else:
            self._add(role, {"type": "text", "text": text})

    def mark(self, kind: str) -> None:
        """The model's thinking, or a compaction by the server."""
        self._add("assistant", {"type": kind})

    def call(self, id: str | None, name: str, arguments: Any) -> None:
        self._add("assistant", {"type": "tool_use", "id": id, "name": name, "input": arguments})

    def result(self, id: str, text: str, is_error: bool, replace: Callable[[str], None]) -> None:
        """`replace` is given the view, if there is one."""
        self._results.append((len(self._messages), text, replace))
        self._add("user", {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error})

    def fold(self) -> Flight | None:
        request = {**self._fields, "system": "\n".join(self._system), "tools": self._tools, "messages": self._messages}
        folded, in_flight = fold(formats.MESSAGES, request)
        for at, text, replace in self._results:
            if (view := folded["messages"][at]["content"][0]["content"]) != text:
                replace(view)
        return in_flight

    def _add(self, role: str, block: Json) -> None:
        self._messages.append({"role": role, "content": [block]})


def _lets_server_edit(name: str, value: Any) -> bool:
    return bool(name.endswith("context_management") and value) or (name.endswith("truncation") and value == "auto")
