"""Folds a whole request for a caller who sends it itself."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from infold.engine import Engine, Options
from infold.engine.events import Exchange
from infold.library import objects, session
from infold.wire import formats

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
    frozen, idle = _amount(frozen_messages), _amount(idle_seconds)
    options = Options(can_unfold, None if frozen is None else math.ceil(frozen), idle)
    return compress_with(session.engine(), request, model, options)


def compress_with(engine: Engine, request: T, model: str | None, options: Options) -> Compressed[T]:
    if isinstance(request, str | bytes) or not isinstance(request, Mapping | Sequence):
        raise TypeError(f"compress takes a request or a list of messages, not {type(request).__name__}")
    given = json.loads(objects.to_json(request if isinstance(request, Mapping) else list(request)))
    wire = formats.by_shape(given) if isinstance(given, dict) else formats.by_history(given)
    whole: Any = request if isinstance(request, Mapping) else {wire.history: request}
    before = given if isinstance(given, dict) else {wire.history: given}
    before |= {"model": model} if model else {}

    exchange = engine.prepare(wire, objects.to_json(before), options=options)
    after = json.loads(exchange.body) if exchange else before
    patched = dict(objects.patched(whole, before, after))
    history = patched.get(wire.history)
    messages = list(history) if isinstance(history, Sequence) and not isinstance(history, str) else []
    output: Any = patched if isinstance(request, Mapping) else messages
    if not exchange or not exchange.plan:
        return Compressed(output, messages)
    engine.answered(exchange, None)
    actions = actions_of(exchange)
    return Compressed(output, messages, exchange.tokens_before, exchange.tokens_after, actions, exchange.plan.gate)


def actions_of(exchange: Exchange) -> tuple[Action, ...]:
    return tuple(
        Action(s.result.id, s.call.name, s.result.tokens, s.tokens, s.pin.omits, s.pin.folders, s.pin.reason)
        for s in (exchange.plan.history.slots if exchange.plan else ())
    )


def _amount(value: Any) -> float | None:
    usable = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15
    return value if usable else None
