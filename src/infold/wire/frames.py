"""The Responses API over a WebSocket: what its frames mean for the calls that they start, steer and end.

A `response.create` frame is a request. A `response.steer` frame queues more input for a response that is under way,
and the server then starts a *successor* by itself, with no request. Each `stream_id` is a *lane* with its own order.
"""

from collections.abc import Mapping
from typing import Any

from infold.wire import answer, jsontext
from infold.wire.base import Json, string, table
from infold.wire.request import Request

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed", "error")
_STEER = b'"response.steer'


def may_be_request(frame: bytes) -> bool:
    return b"response.create" in frame


def request_in(frame: bytes) -> Json | None:
    """The frame's members, if it is a client's `response.create`."""
    sent = _parsed(frame) if may_be_request(frame) else {}
    return sent if sent.get("type") == "response.create" else None


def steering_in(frame: bytes) -> Json | None:
    """The frame's members, if it is a client's `response.steer`."""
    if _STEER not in frame:
        return None
    sent = _parsed(frame)
    return sent if sent.get("type") == "response.steer" else None


def event_in(frame: bytes) -> Json | None:
    """A server's event. None for the many that only carry a piece of text."""
    if answer.is_telling(frame) or _STEER in frame:
        return _parsed(frame)
    return None


def lane_of(event: Mapping[str, Any]) -> str:
    """Takes an event, or the fields of a request."""
    return string(event.get("stream_id"))


def is_first(event: Json) -> bool:
    return event.get("type") == "response.created"


def is_last(event: Json) -> bool:
    return event.get("type") in _LAST_EVENTS


def is_about_steering(event: Json) -> bool:
    return string(event.get("type")).startswith("response.steer")


def awaits_request(event: Json) -> bool:
    """Whether queued input will join the client's next request, in place of starting a successor."""
    return event.get("type") == "response.steer.pending"


def returned_input(event: Json) -> list[Any] | None:
    """The steering input that the server has given back unused, if the event says so."""
    if event.get("type") != "response.steer.failed":
        return None
    return input_of(table(event.get("steer")))


def parent_of(event: Json) -> str:
    """The id of the response that a frame steers or follows."""
    holder = table(event.get("steer")) or table(event.get("response")) or event
    return string(holder.get("previous_response_id"))


def input_of(steering: Json) -> list[Any]:
    said = steering.get("input")
    if isinstance(said, list):
        return said
    return [{"role": "user", "content": string(said)}]


def error_status(event: Json) -> int | None:
    if event.get("type") != "error":
        return None
    status = event.get("status")
    return status if type(status) is int else 500


def error(status: int, body: Json) -> bytes:
    return jsontext.dumps({"type": "error", "status": status, **body})


def successor(parent: Request, parent_id: str, items: list[Any]) -> bytes:
    """The request that a successor answers in effect: its parent's settings, with the queued input."""
    settings = {name: parent.fields[name] for name in parent.fields if name != "input"}
    return jsontext.dumps(settings | {"previous_response_id": parent_id, "input": items})


def _parsed(frame: bytes) -> Json:
    try:
        return table(jsontext.loads(frame))
    except ValueError:
        return {}
