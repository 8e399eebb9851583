"""What a wire format must say, and the helpers that the formats share.

Values come from clients and may be of any type. `table`, `string`, `number` and `objects` give an empty value in place
of one that is of the wrong type, so that a reader needs no checks of its own.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from infold.wire import jsontext
from infold.wire.jsontext import Path
from infold.wire.model import Answer, Block, Call, Item, Result, Traits

Json = dict[str, Any]
Provider = Literal["anthropic", "openai", "gemini"]
Purpose = Literal["generate", "count"]

COUNTED_CHARACTERS = 20_000  # Of a block that infold does not read.
USUAL_LIFETIME = 300  # Seconds, for a breakpoint that names none.
MEDIA_KINDS = ("image", "document", "video", "audio")

_ARGUMENT_DEPTH = 20


class Wire(ABC):
    name: ClassVar[str]
    provider: ClassVar[Provider]
    routes: ClassVar[Mapping[str, Purpose]]  # Patterns for the end of a path, so that any gateway prefix works.
    history: ClassVar[str]  # The field that holds the conversation.
    system: ClassVar[tuple[str, ...]] = ()  # The fields that may hold the system prompt.
    envelopes: ClassVar[tuple[str, ...]] = ()  # Fields that may hold the whole request, the outermost first.
    tools_field: ClassVar[str] = "tools"
    takes_breakpoints: ClassVar[bool] = False  # Whether infold can set cache breakpoints in a request.
    holds_history: ClassVar[bool] = False  # Whether a request may name any earlier response, and leave out its history.
    interleaves: ClassVar[bool] = False  # Whether the calls of one reply may alternate with their results.

    @abstractmethod
    def item(self, value: Json) -> Item:
        """Reads one entry of the history."""

    @abstractmethod
    def tools(self, value: list[Any]) -> Item:
        """Reads the tool list."""

    @abstractmethod
    def traits(self, fields: Mapping[str, Any]) -> Traits: ...

    @abstractmethod
    def hear(self, event: Json, answer: Answer) -> None:
        """Notes what one event of a stream, or one whole response, says."""

    @abstractmethod
    def error(self, status: int, message: str) -> Json:
        """An error body in this API's shape."""

    @abstractmethod
    def define(self, name: str, description: str, schema: Json) -> Json:
        """A tool's definition in this API's shape."""

    @abstractmethod
    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        """A tool result in this API's shape."""

    def user_message(self, text: str, ttl: float | None = None) -> Json:
        """An entry of the history in which the user says this. `ttl` asks for a cache breakpoint at its end."""
        part: Json = {"type": "text", "text": text}
        if ttl:
            part["cache_control"] = cache_control(ttl)
        return {"role": "user", "content": [part]}

    def tool_list(self, value: Any) -> Any:
        """The tool list, given the value of `tools_field`."""
        return value

    def system_item(self, value: Any) -> Item:
        return self.item({"role": "system", "content": value})


def table(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def number(value: Any) -> int:
    return value if type(value) is int and 0 < value < 2**40 else 0


def objects(value: Any) -> Iterator[tuple[int, Json]]:
    """The objects in a list, each with its index."""
    if isinstance(value, list):
        yield from ((index, entry) for index, entry in enumerate(value) if isinstance(entry, dict))


def entry_of(item: Item) -> Json:
    """The item as the client sent it, parsed again."""
    return table(jsontext.loads(item.raw or b"null"))


def context_edits(fields: Mapping[str, Any]) -> list[str]:
    """The type of each edit that a request lets Claude's server make to its history."""
    edits = table(fields.get("context_management")).get("edits")
    return [string(edit.get("type")) for _, edit in objects(edits)]


def server_edits_results(fields: Mapping[str, Any]) -> bool:
    return any(not edit.startswith("clear_thinking") for edit in context_edits(fields))


def lifetime(holder: Json) -> int | None:
    """The seconds that an object's `cache_control` asks for."""
    control = holder.get("cache_control")
    if not isinstance(control, dict):
        return None
    return seconds(control.get("ttl")) or USUAL_LIFETIME


def first_lifetime(holder: Json) -> int | None:
    """That of a result, or else of the first of its parts that has one."""
    parts = [part for _, part in objects(holder.get("content"))]
    return next(filter(None, map(lifetime, [holder, *parts])), None)


def cache_control(ttl: float) -> Json:
    """The `cache_control` that asks for this many seconds."""
    if ttl >= 3600:
        return {"type": "ephemeral", "ttl": "1h"}
    return {"type": "ephemeral"}


def seconds(ttl: Any) -> int | None:
    found = re.fullmatch(r"(\d{1,5})([smh])", string(ttl))
    return int(found[1]) * {"s": 1, "m": 60, "h": 3600}[found[2]] if found else None


def call(id: Any, name: Any, arguments: Any, caller: Any = None) -> Call:
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        try:
            arguments = jsontext.loads(arguments.encode(errors="surrogatepass"))
        except ValueError:
            arguments = {"input": arguments}
    if not isinstance(arguments, dict):
        arguments = {"input": arguments} if arguments else {}
    by_program = table(caller).get("type") not in (None, "direct")
    return Call(string(id), string(name), _clipped(arguments), by_program)


def finish_streamed_call(answer: Answer) -> None:
    """Gives the last call the arguments that have come in pieces, if any have."""
    arguments = "".join(answer.call_pieces)
    answer.call_pieces = []
    if arguments:
        answer.calls[-1] = replace(answer.calls[-1], arguments=call("", "", arguments).arguments)


def tool(definition: Json, name: Any, path: Path | None = None) -> Block:
    return Block("tool", _spelled(definition), Call(name=string(name)), ttl=lifetime(definition), path=path)


def other(value: Json) -> Block:
    """A block that infold only has to count. Its longest strings are ciphertext or files, not tokens."""
    return Block("other", _spelled(value)[:COUNTED_CHARACTERS], ttl=lifetime(value))


def texts(content: Any, path: Path) -> tuple[Result, ...]:
    """The originals in a result's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return (Result(content, path),)
    return tuple(
        Result(part["text"], (*path, index, "text"))
        for index, part in objects(content)
        if part.get("type") in ("text", "input_text", "output_text") and isinstance(part.get("text"), str)
    )


def _spelled(value: Json) -> str:
    unmarked = {key: entry for key, entry in value.items() if key != "cache_control"}
    return jsontext.dumps(_clipped(unmarked)).decode()


def _clipped(value: Any, depth: int = _ARGUMENT_DEPTH) -> Any:
    """Cut at a fixed depth, so that no later step can overflow the stack and a digest is the same on any stack."""
    if isinstance(value, dict):
        return {key: _clipped(entry, depth - 1) for key, entry in value.items()} if depth else None
    if isinstance(value, list):
        return [_clipped(entry, depth - 1) for entry in value] if depth else None
    return value
