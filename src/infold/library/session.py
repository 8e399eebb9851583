"""The process's own engine, and folding one text at a time."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

from infold import markers, settings
from infold.engine import Engine
from infold.folders.unfold import unfolding
from infold.store import open_store
from infold.wire.model import Call


def engine(**flags: Any) -> Engine:
    """The engine for the settings now in force, with these in place of the same ones."""
    return _engine(settings.load(**flags), os.getpid())


def appending_engine() -> Engine:
    """For callers who cannot see the cache settings that will be sent, and so must leave history and cache alone."""
    chosen = settings.load()
    mode = chosen.mode if chosen.mode == "lossless" else "append"
    return _engine(replace(chosen, mode=mode, manage_cache=False, keep_warm=False), os.getpid())


@lru_cache(maxsize=4)
def _engine(chosen: settings.Settings, pid: int) -> Engine:
    """One for each process: a database connection does not survive a fork."""
    return Engine(chosen, open_store(chosen))


def fold(
    text: str,
    *,
    tool: str = "",
    arguments: Mapping[str, Any] | None = None,
    request: str = "",
    lossless: bool = False,
) -> str:
    """Returns the view of one tool result, or `text` itself if no view is clearly smaller.

    `tool` and `arguments` name the call that gave it, so that a file read stays exact. `request` is what the user
    asked for, so that what matches it stays in view. Unless `lossless`, the view may omit text behind markers.
    """
    if not isinstance(text, str):
        raise TypeError(f"fold takes text, not {type(text).__name__}")
    as_json = json.loads(json.dumps(dict(arguments or {}), default=str, skipkeys=True))  # Such as a `Path`.
    return engine().fold_result(text, Call("", tool, as_json), not lossless, request).text


def unfold(id: str, lines: str | None = None, query: str | None = None) -> str:
    """Returns the original behind a marker: all of it, the `lines` ("A-B"), or what matches `query`.

    A query is words, conditions such as `ms>500 owner:null`, or SQL such as `select count(*) from rows`.
    Raises `UnfoldError` for an id that is not in the store, or a query that cannot be evaluated.
    """
    return unfolded(id, lines, query).text


def unfolded(id: str, lines: str | None, query: str | None) -> unfolding.Unfolded:
    """As `unfold`, and with how many records matched."""
    selected = unfolding.unfolded(engine().original(id), lines, query)
    engine().feedback.unfolded(markers.id_from(id), lines, query)
    return selected
