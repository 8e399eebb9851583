"""Answers a model's call of the unfold tool, for the MCP server, the library and served unfolds alike."""

from collections.abc import Mapping
from typing import Any

from infold import markers
from infold.engine import Engine
from infold.errors import InfoldError
from infold.folders.unfold import unfolding
from infold.wire import attachments
from infold.wire.base import Json, Wire
from infold.wire.model import Call
from infold.wire.unfold_tool import PARAMETERS

_NO_IMAGES = 'nothing: it is an image, which cannot be shown here. For its base64, pass lines="1"'


def result_of(engine: Engine, wire: Wire, call: Call) -> Json:
    """The tool result for a call, in the wire's shape."""
    picture = image(engine, call.arguments)
    with_picture = attachments.reply(wire, call, *picture) if picture else None
    return with_picture or wire.reply(call, *answer(engine, call.arguments))


def image(engine: Engine, arguments: Mapping[str, Any]) -> tuple[str, attachments.Image] | None:
    """A marker line and the image, if the call asks for one that is no longer shown."""
    id = markers.id_from(str(arguments.get("id")))
    if arguments.get("lines"):
        return None
    try:
        found = attachments.image_in(engine.original(id))
    except InfoldError:  # `answer` says what is wrong.
        return None
    return (markers.unfolded(id, "an image"), found) if found else None


def answer(engine: Engine, arguments: Mapping[str, Any]) -> tuple[str, bool]:
    """The text for the model, paged, and whether it is an error. A model's mistake is never an exception."""
    id, lines, query = (None if (value := arguments.get(name)) is None else str(value) for name in PARAMETERS)
    try:
        bare = markers.id_from(id or "")
        original = engine.original(id or "")
        if not lines and attachments.image_in(original):
            return markers.unfolded(bare, _NO_IMAGES), False
        page = unfolding.answer(bare, original, lines, query)
    except InfoldError as error:
        return str(error), True
    engine.feedback.unfolded(bare, lines, query)
    return page, False
