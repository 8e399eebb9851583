"""The unfold tool's definition.

These words are part of every request's cached prefix, and of what thinking is bound to. Changing them costs both.
"""

import copy
from typing import Any

from infold.wire.base import Json, Wire

NAME = "unfold"
DESCRIPTION = (
    "Gets the exact text behind an [infold ID: ...] marker in an earlier tool result. "
    "Pass lines or query to get only the part that you need."
)
PARAMETERS = {
    "id": "The marker's ID",
    "lines": 'A range as markers count them, such as "40-90"',
    "query": "Words to find, or field:value for records",
}
SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {name: {"type": "string", "description": text} for name, text in PARAMETERS.items()},
    "required": ["id"],
}


def definition(wire: Wire, name: str = NAME) -> Json:
    return wire.define(name, DESCRIPTION, copy.deepcopy(SCHEMA))
