"""The records of a JSON or JSON Lines file, whatever the locale and however it was saved."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import zstandard

from infold import charsets
from infold.transcripts.model import Json

_DECODER = json.JSONDecoder(strict=False)
_PADDING = " \t\r\n\x00\x1a\ufeff"


def records(path: Path) -> Iterator[Json | None]:
    """Each record, or None for a line that is not one. A list of an API's messages is given as `{"messages": list}`."""
    for value in _values(path):
        items = [item if isinstance(item, dict) else None for item in (value if isinstance(value, list) else [value])]
        if isinstance(value, list) and any(item and "role" in item for item in items):
            yield {"messages": value}
        else:
            yield from items


def _values(path: Path) -> Iterator[Any]:
    with ExitStack() as stack:
        text = _open(path, stack)
        lines = (line for line in text if line.strip(_PADDING))
        first = next(lines, "")
        if not first:
            return
        record = _record(first)
        if record is None and first.lstrip(_PADDING)[:1] in "{[":  # Laid out over many lines, or torn.
            rest = list(lines)
            if (record := _record(first + "".join(rest))) is not None:
                yield record
                return
            lines = (line for line in rest)
        yield record
        yield from map(_record, lines)


def _open(path: Path, stack: ExitStack) -> IO[str]:
    stream: Any = stack.enter_context(path.open("rb"))
    if stream.peek(4).startswith(b"\x28\xb5\x2f\xfd"):  # Codex compresses old rollouts.
        stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
    elif stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    encoding = charsets.of(stream.peek(charsets.MARK_SIZE))
    return stack.enter_context(io.TextIOWrapper(stream, encoding, errors="replace"))


def _record(text: str) -> Any:
    try:
        return _DECODER.decode(text.strip(_PADDING))
    except (ValueError, RecursionError):
        return None
