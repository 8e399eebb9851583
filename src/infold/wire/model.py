"""What infold needs to know of a request and its answer, whatever the API.

This is a reading aid only. Nothing is ever sent from it: views are spliced into the client's own bytes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, Literal

from infold import markers, tokens
from infold.memo import lazy
from infold.wire import jsontext
from infold.wire.jsontext import Path, Span
from infold.wire.media import Media
from infold.wire.toolset import Toolset

Role = Literal["system", "user", "assistant", "tool"]
Kind = Literal["text", "call", "result", "thinking", "media", "tool", "compaction", "other"]

HUNG_UP = 499  # The status of an answer that the client did not wait for.
RETRY_HEADERS = {"Retry-After": "2", "x-should-retry": "true"}  # Of infold's own 503, which the SDKs then retry.
BLOCK_TOKENS = 8  # A provider's framing around each block: role, ids and delimiters.


def digest(*parts: str) -> str:
    """Stored keys are made with this, so it can never change."""
    return blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=16).hexdigest()


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments that are not a JSON object, such as a patch or a script, are under "input"."""

    id: str = ""
    name: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    by_program: bool = False  # Made by code that the provider runs. That code reads the result, not the model.

    def __hash__(self) -> int:
        return hash(self.digest)

    def strings(self) -> Iterator[str]:
        """Every string among the arguments, at any depth."""
        return strings_in(self.arguments)

    @lazy
    def digest(self) -> str:
        return digest(self.id, self.name, jsontext.dumps(self.arguments, sort_keys=True).decode())


_NO_CALL = Call()  # Most blocks share it, so that its digest is worked out once.


@dataclass(frozen=True, eq=False)
class Result:
    """One text of a tool result: an original. A result given as several text parts has several."""

    text: str
    path: Path  # From its item.
    member: str = ""  # Where a string may not stand at `path`: the one member of an object that may.

    def holding(self, view: bytes) -> bytes:
        """What to put at `path` for a view, which is a JSON string."""
        return b'{"%b":%b}' % (self.member.encode(), view) if self.member else view

    @lazy
    def id(self) -> str:
        return markers.id_of(self.text)

    @lazy
    def tokens(self) -> int:
        return tokens.count(self.text)

    @lazy
    def fetched(self) -> list[str]:
        """The ids of the originals that this result unfolds. It is known by its marker, under any wrapper."""
        return markers.unfolded_ids(self.text)

    @lazy
    def not_found(self) -> list[str]:
        return markers.unknown_ids(self.text)

    @lazy
    def is_fetch(self) -> bool:
        return bool(self.fetched or self.not_found)


@dataclass(frozen=True, eq=False)
class Block:
    """One position in the provider's cache: a tool's definition, or one block of a message."""

    kind: Kind
    text: str = ""  # What the model reads, apart from calls and results.
    call: Call = _NO_CALL  # A result has only the id or the name of its call; a tool, the name.
    results: tuple[Result, ...] = ()
    is_error: bool = False
    media: tuple[Media, ...] = ()
    ttl: int | None = None  # The lifetime in seconds, if a cache breakpoint stands here.
    path: Path | None = None  # From its item, if it is an object that infold may mark or remove.
    signature: str = ""  # Of a compaction, or of thinking where the provider binds it to what came before.
    is_pending: bool = False  # Of a result that only says that its call is still running.

    @lazy
    def digest(self) -> str:
        """Blind to cache settings, as the provider's cache is."""
        return digest(self.kind, self.text, self.call.digest, *(r.id for r in self.results), *map(repr, self.media))

    @lazy
    def tokens(self) -> int:
        """As the client sent it, less its media, whose price depends on the model."""
        text = "\n".join(self.call.strings()) if self.kind == "call" else self.text
        return BLOCK_TOKENS + tokens.count(text) + sum(result.tokens for result in self.results)


@dataclass(frozen=True, eq=False)
class Item:
    """One entry of the history, or the tool list, or the system prompt. Read once, and shared between requests."""

    role: Role
    blocks: tuple[Block, ...]
    raw: bytes = b""
    toolset: Toolset | None = None  # Only where it lists, adds or withdraws tools.
    expires: bool = False  # The provider stops showing it after the next user message.

    @lazy
    def digest(self) -> str:
        return digest(self.role, *(block.digest for block in self.blocks))

    @lazy
    def digest_without_thinking(self) -> str:
        """Stays the same when a client drops the thinking of an old turn."""
        said = [block for block in self.blocks if block.kind != "thinking"]
        if len(said) == len(self.blocks):
            return self.digest
        return digest(self.role, *(block.digest for block in said))

    @lazy
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @lazy
    def mark(self) -> bytes:
        return bytes.fromhex(self.digest[:4])

    @lazy
    def ttl(self) -> int | None:
        """That of its first breakpoint."""
        return next((block.ttl for block in self.blocks if block.ttl), None)

    @lazy
    def breakpoints(self) -> int:
        return breakpoints_in(self.raw)

    @lazy
    def media(self) -> tuple[Media, ...]:
        return tuple(media for block in self.blocks for media in block.media)

    @lazy
    def _spans(self) -> dict[Path, Span]:
        """Those of its results, found in one scan, and any other that has been asked for."""
        paths = [result.path for block in self.blocks for result in block.results]
        return dict(zip(paths, jsontext.locate(self.raw, paths), strict=True))

    def locate(self, path: Path) -> Span:
        """Where the value at `path` lies in `raw`."""
        span = self._spans.get(path)
        if span is None:
            span = self._spans[path] = jsontext.locate(self.raw, [path])[0]
        return span


@dataclass(frozen=True, slots=True)
class Traits:
    """What a request's other fields mean for folding."""

    follows: str = ""  # Names the history that the server holds, when the request carries only the new items.
    in_thread: bool = False  # The server holds all that it is sent, unchanged, and fixes the cache settings.
    may_think: bool = True  # False where the request switches thinking off.
    server_edits: bool = False  # The server may clear or compact results, so infold cannot see what the model sees.
    compacts: bool = False  # The request asks the server for a summary of its history.
    may_call: bool = True  # False where `tool_choice` keeps the model from choosing the unfold tool.
    ttl: int | None = None  # The cache lifetime asked for outside any block.


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens by price tier. No tier includes another."""

    input: int = 0
    read: int = 0
    write: int = 0
    write_long: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.read + self.write + self.write_long


@dataclass(frozen=True, slots=True)
class Charge:
    """One of several model calls that a provider made for one request, such as a compaction or an advisor's call."""

    kind: str
    usage: Usage
    model: str = ""  # Empty for the request's own.


@dataclass(slots=True)
class Answer:
    """What a copy of the provider's response told us."""

    status: int = 0
    usage: Usage | None = None  # None: the provider did not say.
    finished: bool = False  # False for a stream that was cut, or that ended in an error.
    awaits_tool: bool = False  # Known on the APIs whose cache can be kept warm.
    id: str = ""
    calls: list[Call] = field(default_factory=list)  # Kept only where the next request may leave them out.
    signatures: list[str] = field(default_factory=list)  # Of its thinking, and of a compaction.
    refuses_thinking: bool = False  # An error that blames a thinking block.
    call_pieces: list[str] = field(default_factory=list)  # The arguments of a call that is still being streamed.
    charges: tuple[Charge, ...] = ()  # All that was billed, where that is more than `usage`.
    rates: tuple[str, ...] = ()  # Special rates that it was served at: "fast", "us", "batch" or "flex".
    thinking: int = 0  # How much of the output was thinking, where the provider says.


def breakpoints_in(raw: bytes) -> int:
    """Counted in the bytes, so that one in a place that infold does not read still takes its slot."""
    return raw.count(b'"cache_control"')


def strings_in(value: Any) -> Iterator[str]:
    stack = [value]
    while stack:
        value = stack.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, Mapping):
            stack.extend(reversed(list(value.values())))
        elif isinstance(value, list):
            stack.extend(reversed(value))
