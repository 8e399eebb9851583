"""A conversation in any API's form as a list of events, each with its place in the history that unfold searches."""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from infold import markers
from infold.calls.reads import command_of
from infold.compaction import excerpts, voices
from infold.compaction.voices import Voice
from infold.folders.unfold import history
from infold.folders.unfold.history import Place
from infold.wire import attachments
from infold.wire.model import Block, Call, Item, Result

UNKNOWN_USER_BLOCK = "(user block)"  # The name of the call that stands for one.
_TITLE_CHARACTERS = 100
_CLIPPED_BLOCK = 20_000  # Characters. Of a block that it does not understand, `wire` keeps no more than this.


@dataclass(frozen=True, eq=False)
class Speech:
    """One text of a message."""

    voice: Voice
    text: str
    tokens: int
    index: int  # Of its item.
    place: Place
    is_attachment: bool = False  # Its text is only the marker of an image or a file.


@dataclass(frozen=True, eq=False)
class Step:
    """A call with its result. What the provider ran by itself, such as a web search, is a step too."""

    call: Call
    result: Block | None  # None while the call awaits it.
    output: str  # The result's texts, and a marker for each image.
    index: int  # Of the later of their items.
    place: Place
    output_place: Place

    @property
    def is_error(self) -> bool:
        return self.result is not None and self.result.is_error

    @property
    def is_fetch(self) -> bool:
        return self.result is not None and any(result.is_fetch for result in self.result.results)

    @property
    def output_tokens(self) -> int:
        return self.result.tokens if self.result else 0

    def output_as(self, shown: Mapping[Result, str]) -> str:
        """The output with its views in place of its originals."""
        output = self.output
        for result in self.result.results if self.result else ():
            if result in shown:
                output = output.replace(result.text, shown[result], 1)
        return output


Event = Speech | Step


@dataclass(frozen=True)
class Past:
    events: list[Event]
    history: str
    attachments: dict[str, str]  # The originals of images and other files, by id.


def read(items: Sequence[Item]) -> Past:
    """Thinking is left out: it is signed for the provider, and often empty."""
    reader = _Reader(items)
    events = [event for index in range(len(items)) for event in reader.events_of(index)]
    return Past(events, reader.writer.text(), reader.attachments)


def spelled(call: Call) -> str:
    """A call's arguments, whole. Strings are not escaped, so that code in them reads and matches as it is."""
    return "\n".join(_spelled(name, value) for name, value in call.arguments.items())


def _spelled(name: str, value: Any) -> str:
    if not isinstance(value, str):
        return f"{name}: {json.dumps(value, ensure_ascii=False)}"
    return f"{name}:\n{value}" if "\n" in value else f"{name}: {value}"


_Position = tuple[int, int]  # The index of an item, and of a block in it.


class _Reader:
    def __init__(self, items: Sequence[Item]) -> None:
        self.writer = history.Writer()
        self.attachments: dict[str, str] = {}
        self._items = items
        self._result_of = _pair(items)
        self._user_voices = _user_voices(items)
        self._paired = set(self._result_of.values())
        self._files: dict[int, list[str]] = {}

    def events_of(self, index: int) -> Iterator[Event]:
        item = self._items[index]
        for number, block in enumerate(item.blocks):
            position = (index, number)
            if block.kind == "call":
                yield self._step(block.call, index, self._result_of.get(position))
            elif block.kind == "result" and position not in self._paired:
                yield self._step(Call(name=block.call.name or "an earlier call"), index, position)
            elif block.kind == "media":
                yield self._speech(_voice_of_role(item), "\n".join(self._markers(position)), position)
            elif block.kind == "other":
                yield self._unknown(position)
            elif block.kind == "compaction" and block.text:
                yield self._speech("summary", block.text, position)
            elif block.kind == "text" and block.text.strip():
                yield self._speech(self._user_voices.get(position) or _voice_of_role(item), block.text, position)

    def _block(self, position: _Position) -> Block:
        return self._items[position[0]].blocks[position[1]]

    def _speech(self, voice: Voice, text: str, position: _Position) -> Speech:
        block = self._block(position)
        return Speech(voice, text, block.tokens, position[0], self.writer.add(voice, text), block.kind == "media")

    def _step(self, call: Call, index: int, position: _Position | None) -> Step:
        place = self.writer.add(f"call of {call.name}", spelled(call))
        if position is None:
            return Step(call, None, "", index, place, place)
        result = self._block(position)
        texts = [result.text, *(each.text for each in result.results), *self._markers(position)]
        output = "\n".join(filter(None, texts))
        subject = excerpts.line(command_of(call) or " ".join(call.strings()), _TITLE_CHARACTERS)
        title = f"{'error from' if result.is_error else 'result of'} {call.name}: {subject}"
        # Fetched text is stored already, and would match every search a second time.
        is_copy = any(each.fetched and each.text.startswith("[infold ") for each in result.results)
        output_place = self.writer.add(title, output.partition("\n")[0] if is_copy else output)
        return Step(call, result, output, position[0], place.through(output_place), output_place)

    def _unknown(self, position: _Position) -> Step:
        """A block that `wire` only counts is shown as the JSON that it is, and as data."""
        item = self._items[position[0]]
        block = self._block(position)
        text = block.text
        if len(text) >= _CLIPPED_BLOCK:
            text += "\n" + self._attach(item.raw.decode(errors="replace"), "the whole of this message")
        place = self.writer.add(f"other {item.role} block", text)
        name = UNKNOWN_USER_BLOCK if item.role == "user" else "(provider's block)"
        return Step(Call(name=name), block, text, position[0], place, place)

    def _markers(self, position: _Position) -> list[str]:
        """A marker for each image or other file in a block."""
        index, number = position
        item = self._items[index]
        if not item.blocks[number].media:
            return []
        if index not in self._files:
            self._files[index] = attachments.originals_in(item)
        files = self._files[index]
        if len(files) != len(item.media):
            return [self._attach(item.raw.decode(errors="replace"), "a message with a file")]
        first = sum(len(block.media) for block in item.blocks[:number])
        own = files[first : first + len(item.blocks[number].media)]
        return [self._attach(file, "an image" if file.startswith("data:image/") else "a file") for file in own]

    def _attach(self, original: str, what: str) -> str:
        id = markers.id_of(original)
        self.attachments[id] = original
        return markers.marker(id, f"unfold for {what}")


def _voice_of_role(item: Item) -> Voice:
    if item.role == "system":
        return "notice" if item.expires else "system"
    return "assistant" if item.role == "assistant" else "user"


def _user_voices(items: Sequence[Item]) -> dict[_Position, Voice]:
    """The voice of each block that has the user's role. A turn may come as several items."""
    found: dict[_Position, Voice] = {}
    for role, turn in groupby(enumerate(items), key=lambda pair: pair[1].role):
        if role == "user":
            blocks = {(index, number): block for index, item in turn for number, block in enumerate(item.blocks)}
            found.update(zip(blocks, voices.voices_of(list(blocks.values())), strict=True))
    return found


def _pair(items: Sequence[Item]) -> dict[_Position, _Position]:
    """The result of each call. Ids may repeat or be absent, so a result goes to the latest reply with such a call."""
    waiting: dict[str, deque[_Position]] = defaultdict(deque)
    pairs = {}
    for index, item in enumerate(items):
        for number, block in enumerate(item.blocks):
            if block.kind not in ("call", "result"):
                continue
            calls = waiting[block.call.id or block.call.name]
            if block.kind == "result" and calls:
                pairs[calls.popleft()] = (index, number)
            elif block.kind == "call":
                if calls and calls[0][0] != index:
                    calls.clear()
                calls.append((index, number))
    return pairs
