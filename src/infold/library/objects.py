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
        return [patched(*each) for each in zip(value, before, after, strict=True)]
    if not isinstance(before, dict) or not isinstance(after, dict):
        return after
    changed = {key: entry for key, entry in after.items() if entry != before.get(key)}
    if isinstance(value, Mapping):
        return {**value, **{key: patched(value.get(key), before.get(key), new) for key, new in changed.items()}}
    update = {key: patched(getattr(value, key, None), before.get(key), new) for key, new in changed.items()}
    return value.model_copy(update=update) if hasattr(value, "model_copy") else dataclasses.replace(value, **update)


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
