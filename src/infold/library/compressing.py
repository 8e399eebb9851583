"""Folds a whole request for a caller who sends it itself."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from infold.engine import Engine, Options
from infold.engine.events import Exchange
from infold.library import objects, session
from infold.wire import formats, jsontext, shapes
from infold.wire.base import Wire

T = TypeVar("T", bound=Mapping[str, Any] | Sequence[Any])


@dataclass(frozen=True, slots=True)
class Action:
    """What became of one tool result."""

    id: str
    tool: str
    tokens_before: int
    tokens_after: int
    omits: bool
    folders: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class Compressed(Generic[T]):
    output: T  # A request for a request, a list for a list. What did not change is the caller's own object.
    messages: list[Any]  # The conversation in `output`.
    tokens_before: int = 0
    tokens_after: int = 0
    actions: tuple[Action, ...] = ()
    gate: str = ""  # Why sent history was aged or left alone.


@dataclass(frozen=True)
class CompressedJson:
    """The same, for a caller who gave JSON."""

    output: bytes  # The caller's own bytes, with the edits spliced in.
    history: str  # The field of a request that holds the conversation.
    tokens_before: int = 0
    tokens_after: int = 0
    actions: tuple[Action, ...] = ()
    gate: str = ""


def compress(
    request: T,
    model: str | None = None,
    *,
    can_unfold: bool = False,
    frozen_messages: int | None = None,
    idle_seconds: float | None = None,
) -> Compressed[T]:
    """Folds the tool results in a request, or in a list of messages, of any supported API.

    Pass the whole unfolded history on every call: earlier results get the views that they had before. Text is omitted
    only if the request lists the unfold tool, or `can_unfold` says that the model will have it. `frozen_messages` is
    how many leading messages the provider has already been sent, and `idle_seconds` how long ago. Left out or
    malformed, they mean "all but the newest" and "just now".
    """
    if isinstance(request, str | bytes) or not isinstance(request, Mapping | Sequence):
        raise TypeError(f"compress takes a request or a list of messages, not {type(request).__name__}")
    given: Any = dict(request) if isinstance(request, Mapping) else list(request)
    names_model = model and isinstance(given, dict)
    body = objects.to_json(given | {"model": model} if names_model else given)
    before = json.loads(body)

    options = options_for(can_unfold, frozen_messages, idle_seconds)
    done = compress_json(session.engine(), body, before, model, options)

    output = objects.patched(given, before, json.loads(done.output))
    messages = output.get(done.history) if isinstance(output, dict) else output
    if isinstance(messages, str) or not isinstance(messages, Sequence):
        messages = []
    return Compressed(output, list(messages), done.tokens_before, done.tokens_after, done.actions, done.gate)


def compress_json(engine: Engine, body: bytes, value: Any, model: str | None, options: Options) -> CompressedJson:
    """What `compress` and its HTTP route share. `value` is `body` parsed: a request, or a list of messages."""
    wire, history = history_in(value)
    if isinstance(history, list) and (foreign := shapes.foreign_in(wire, history)):
        engine.faults.cannot_read(wire.name, foreign)
    opening, closing = b"", b""
    if isinstance(value, list):
        opening, closing = b'{"%b":' % wire.history.encode(), b"}"
    path = f"/model/{quote(model)}/invoke" if model else ""  # Where a wire looks for a model that the body lacks.

    exchange = engine.prepare(wire, opening + body + closing, path, options)
    if not exchange or not exchange.plan:
        return CompressedJson(body, wire.history)
    engine.answered(exchange, None)

    output = exchange.body
    if isinstance(value, list):
        start, end = jsontext.members(output, (0, len(output)))[wire.history]
        output = output[start:end]
    tokens = exchange.tokens_before, exchange.tokens_after
    return CompressedJson(output, wire.history, *tokens, actions_of(exchange), exchange.plan.gate)


def history_in(value: Any) -> tuple[Wire, Any]:
    """The API of a request or of a list of messages, and its conversation."""
    if isinstance(value, list):
        return formats.by_history(value), value
    wire = formats.by_shape(value)
    return wire, value.get(wire.history)


def options_for(can_unfold: bool, frozen_messages: Any, idle_seconds: Any) -> Options:
    """An amount that makes no sense counts as not given."""
    frozen = _amount(frozen_messages)
    return Options(can_unfold, None if frozen is None else math.ceil(frozen), _amount(idle_seconds))


def actions_of(exchange: Exchange) -> tuple[Action, ...]:
    if not exchange.plan:
        return ()
    return tuple(
        Action(
            id=slot.result.id,
            tool=slot.call.name,
            tokens_before=slot.result.tokens,
            tokens_after=slot.tokens,
            omits=slot.pin.omits,
            folders=slot.pin.folders,
            reason=slot.pin.reason,
        )
        for slot in exchange.plan.history.slots
    )


def _amount(value: Any) -> float | None:
    usable = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    return value if usable else None
