"""Carries the SDKs' own objects to JSON and back, without touching them."""

import base64
import dataclasses
import json
from collections.abc import Mapping
from enum import Enum
from typing import Any


def to_json(value: Any) -> bytes:
    return json.dumps(value, default=_plain, separators=(",", ":"), skipkeys=True).encode()


def patched(value: Any, before: Any, after: Any) -> Any:
    """`value`, whose JSON is `before`, changed to be `after`. Only what holds a change is copied."""
    if before == after:
        return value
    if isinstance(before, list) and isinstance(after, list):
        return _patched_list(list(value), before, after)
    if not isinstance(before, dict) or not isinstance(after, dict):
        return after
    changed = {key: entry for key, entry in after.items() if entry != before.get(key)}
    removed = before.keys() - after.keys()
    if isinstance(value, Mapping):
        kept = {key: entry for key, entry in value.items() if key not in removed}
        return kept | {key: patched(value.get(key), before.get(key), new) for key, new in changed.items()}
    update = dict.fromkeys(removed)
    update |= {key: patched(getattr(value, key, None), before.get(key), new) for key, new in changed.items()}
    return value.model_copy(update=update) if hasattr(value, "model_copy") else dataclasses.replace(value, **update)


def _patched_list(values: list[Any], before: list[Any], after: list[Any]) -> list[Any]:
    """Entries may have come or gone, as at a checkpoint. That happens at the start, so they are paired from the end."""
    shift = len(before) - len(after)
    result = []
    for index, entry in enumerate(after):
        partner = index + shift
        if partner >= 0 and _is_same_kind(before[partner], entry):
            result.append(patched(values[partner], before[partner], entry))
        elif entry in before:
            result.append(values[before.index(entry)])
        else:
            result.append(entry)
    return result


def _is_same_kind(before: Any, after: Any) -> bool:
    """An SDK's object can take new text, but cannot become another kind of block or message."""
    if not isinstance(before, dict) or not isinstance(after, dict):
        return True
    return all(before.get(key) == after.get(key) for key in ("type", "role"))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "model_dump"):
        return value.model_dump(exclude_none=True, warnings=False)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None  # An SDK's "not given", a callback or the like: nothing that infold reads.
