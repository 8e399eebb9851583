"""Decisions, and the encoding of everything stored. Only ever add fields with defaults: old records must open."""

import threading
import zlib
from contextlib import suppress
from typing import Any

import msgspec
import zstandard
from msgspec import Struct

from infold.memo import lazy
from infold.wire import jsontext
from infold.wire.model import digest

AS_IT_IS = ""  # In a seal, in place of a pin's key: the result went out unchanged.

_PLAIN, _ZSTD = b"c", b"z"  # Each carries a checksum.
_WORTH_COMPRESSING = 1000


class _Thread(threading.local):
    def __init__(self) -> None:  # Making one costs more than using it.
        self.compressor = zstandard.ZstdCompressor(1, write_checksum=True)


_thread = _Thread()


class Damaged(Exception):
    """Stored bytes are not what was written."""


class Pin(Struct, kw_only=True, omit_defaults=True, dict=True, tag="pin"):
    """The decision "this result is sent as this view"."""

    key: str
    identity: str  # The call id and content, which outlast a change of lineage.
    original: str  # Its id.
    view: bytes | None = None  # The very JSON string that goes out. None: sent unchanged.
    omits: bool = False
    refers: tuple[str, ...] = ()  # The `shown` of each result or argument that the view points to.
    tool: str = ""
    folders: tuple[str, ...] = ()
    reason: str = ""
    before: int = 0  # Tokens, where there is a view.
    after: int = 0
    aged: bool = False
    epoch: str = ""  # The ageing batch in force when it was pinned.
    replaces: bool = False  # It stands in for the result's first pin, which could not be used.
    subject: str = ""  # The file or command, where there is a view.

    @lazy
    def next_key(self) -> str:
        """Under which its replacement is pinned."""
        return digest("next", self.key)

    @lazy
    def text(self) -> str | None:
        return None if self.view is None else str(jsontext.loads(self.view))

    @lazy
    def shown(self) -> str:
        """Names this result as seen through this view, so that a reference to it fails if either changes."""
        return digest(self.identity, self.text or "")


class Batch(Struct, kw_only=True, omit_defaults=True, tag="batch"):
    """The decision to age, with every earlier one of its conversation."""

    key: str
    aged: dict[str, str]  # The key of the aged pin, by identity.
    anchor: str = ""  # The identity of the result that carries infold's breakpoint.
    reason: str = ""


class Checkpoint(Struct, kw_only=True, omit_defaults=True, dict=True, tag="checkpoint"):
    """The decision "this record is sent in place of the first items"."""

    key: str
    cut: int  # How many items it replaces.
    end: int  # How many items the request had that made it.
    drops_thinking: bool = False  # Whether the items between those two lose their thinking.
    record: bytes  # A JSON string.
    originals: tuple[str, ...]  # The ids that its markers need. The first is that of the dropped history.
    carried: tuple[int, ...] = ()  # The indices of replaced items that are sent again as they are.
    before: int = 0  # Tokens: of what it replaces, and of the record with the carried items.
    after: int = 0
    thinking: int = 0  # The provider's tokens of hidden thinking that go with it.
    reason: str = ""

    @lazy
    def text(self) -> str:
        return str(jsontext.loads(self.record))

    @property
    def thinking_from(self) -> int:
        """The index of the first item that goes out with its thinking."""
        return self.end if self.drops_thinking else self.cut


class Withdrawal(Struct, kw_only=True, tag="withdrawal"):
    """Says that the provider refused a checkpoint."""

    key: str


class Seal(Struct, kw_only=True, omit_defaults=True, tag="seal"):
    """How one request went out, so that thinking which is signed over it can be sent after the same bytes."""

    key: str
    story: str = ""  # Of the request. Empty if the server held its history.
    items: int = 0  # How many it had.
    batch: str = ""  # The keys of those in force.
    checkpoint: str = ""
    # By identity, the key of the pin of each result that went out by neither the batch's pin nor its first one.
    # By its place, that of each attachment of a user's message.
    exceptions: dict[str, str] = {}
    is_untouched: bool = False  # The conversation is held out.


class Title(Struct, kw_only=True, tag="title"):
    """What a conversation is about. It is kept with the pins, since the ledger outlives a purge of text."""

    key: str
    text: str


class Switches(Struct, frozen=True, kw_only=True, omit_defaults=True, tag="switches"):
    """The options that a conversation keeps from its first request on."""

    key: str
    served_tool: str = ""  # The name under which infold lists unfold and answers it.
    defers_tools: bool = False
    loaded_tools: tuple[str, ...] = ()  # Those that are not deferred.
    folds_media: bool = False  # In results.
    refers_in_messages: bool = False  # Whether a repeated attachment of a user's message becomes a reference.
    max_image: tuple[int, int] | None = None
    time: float = 0
    drawn_on: int = 0  # The day of its draw for the holdout, where that had to come before its tools were changed.
    is_held_out: bool = False  # By that draw. All else is then off.

    @property
    def has_attachments(self) -> bool:
        return self.folds_media or self.refers_in_messages or self.max_image is not None

    @property
    def hides_calls(self) -> bool:
        return bool(self.served_tool) or self.defers_tools

    @property
    def is_on(self) -> bool:
        """Whether there is anything to keep."""
        return self.hides_calls or self.has_attachments or self.is_held_out


class Detour(Struct, kw_only=True, omit_defaults=True, tag="detour"):
    """A reply as it really was, with the unfolds and tool searches that its client never saw."""

    key: str
    entries: tuple[bytes, ...] = ()  # JSON. They take the place of the client's copy of the reply.
    results: tuple[tuple[int, bytes], ...] = ()  # Of unfolds beside the client's calls, each with its call's place.
    showed_signature: bool = False  # Whether the client got signed thinking.
    is_unfinished: bool = False  # The entries end with a thinking block, and the client may have got more.
    response: str = ""  # The id of the last response, for a provider that holds the history.
    switches: Switches | None = None
    # Where the client got none of the reply's thinking: the last signature that it held before, or "" if it had none.
    hidden_after: str | None = None


class Trail(Struct, kw_only=True, omit_defaults=True, tag="trail"):
    """The detours that one request had, so that thinking which is signed over it can be sent after the same ones."""

    key: str
    story: str  # Of the client's own items.
    head: str  # Names the client's own tools and system prompt.
    detours: dict[str, str] = {}  # The key of each, by the name of its reply.


Decision = Switches | Detour | Trail | Pin | Batch | Checkpoint | Withdrawal | Seal | Title


def title_key(conversation: str) -> str:
    return digest("title", conversation)


def withdrawal_key(checkpoint_key: str) -> str:
    return digest("withdrawal", checkpoint_key)


def pack(record: Any) -> bytes:
    try:
        return squeeze(msgspec.msgpack.encode(record))
    except UnicodeEncodeError:  # A lone surrogate in a label. Views and originals are bytes, and never come here.
        return pack(_scrubbed(msgspec.to_builtins(record, builtin_types=(bytes,))))


def unpack(data: bytes, kind: Any) -> Any:
    try:
        return msgspec.msgpack.decode(expand(data), type=kind)
    except (msgspec.MsgspecError, UnicodeError):
        raise Damaged from None


def squeeze(data: bytes) -> bytes:
    if len(data) < _WORTH_COMPRESSING:
        return _PLAIN + zlib.crc32(data).to_bytes(4) + data
    return _ZSTD + _thread.compressor.compress(data)


def expand(data: bytes) -> bytes:
    if not isinstance(data, bytes):
        raise Damaged
    if data[:1] == _PLAIN and len(data) >= 5 and zlib.crc32(data[5:]) == int.from_bytes(data[1:5]):
        return data[5:]
    if data[:1] == _ZSTD:
        with suppress(zstandard.ZstdError, MemoryError):
            return zstandard.decompress(data[1:])
    raise Damaged


def _scrubbed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_scrubbed(key): _scrubbed(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(entry) for entry in value]
    return value.encode(errors="replace").decode() if isinstance(value, str) else value
