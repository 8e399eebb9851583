"""What a run's model was shown. Each request keeps only the entries that no earlier one began with."""

import json

from msgspec import Struct

from infold.wire.model import Block, Item, digest
from infold.wire.request import Request


class Part(Struct, frozen=True):
    label: str  # Such as "user", or "call of Bash".
    text: str


class Shown(Struct, frozen=True):
    """One request."""

    model: str
    repeated: int  # How many entries of the history it shares with an earlier request.
    rewritten: bool  # Whether it left out or changed a part of what that request went on with.
    parts: tuple[Part, ...]


class Seen:
    def __init__(self) -> None:
        self.requests: list[Shown] = []
        self.fetches: set[tuple[str, str]] = set()  # Each unfold's call id and result, however often it is resent.
        self._prefixes: set[str] = set()
        self._extended: set[str] = set()  # The prefixes that some request has gone beyond.
        self._heads: set[str] = set()

    def add(self, request: Request) -> None:
        prefixes = [request.traits.follows]
        for item in request.items:
            prefixes.append(digest(prefixes[-1], item.digest))
        repeated = sum(prefix in self._prefixes for prefix in prefixes[1:])
        new_items = request.items[repeated:]
        rewritten = bool(repeated and new_items) and prefixes[repeated] in self._extended
        self._prefixes.update(prefixes)
        self._extended.update(prefixes[:-1])

        parts = self._new_head(request)
        for item in new_items:
            parts += _parts(item)
            self._note_fetches(item)
        self.requests.append(Shown(request.model, repeated, rewritten, tuple(parts)))

    def _new_head(self, request: Request) -> list[Part]:
        parts = []
        for item in (request.tools, request.system):
            if item.digest not in self._heads:
                self._heads.add(item.digest)
                parts += _parts(item)
        return parts

    def _note_fetches(self, item: Item) -> None:
        for block in item.blocks:
            self.fetches.update((block.call.id, result.id) for result in block.results if result.is_fetch)


def _parts(item: Item) -> list[Part]:
    tools = [block.call.name for block in item.blocks if block.kind == "tool"]
    if tools:
        return [Part("tools", ", ".join(tools))]
    parts = [_part(item.role, block) for block in item.blocks]
    # A lone surrogate can be neither stored nor shown.
    return [Part(part.label, part.text.encode(errors="replace").decode()) for part in parts if part.text]


def _part(role: str, block: Block) -> Part:
    match block.kind:
        case "call":
            return Part(f"call of {block.call.name}", json.dumps(block.call.arguments, indent=1, ensure_ascii=False))
        case "result":
            return Part("result", "\n".join(result.text for result in block.results))
        case "media":
            return Part(role, "(an image or a document)")
        case "text":
            return Part(role, block.text)
    return Part(block.kind, block.text)
