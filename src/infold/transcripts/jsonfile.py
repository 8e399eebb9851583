"""The records of a JSON or JSON Lines file, whatever the locale and however it was saved."""

import gzip
import io
import json
from collections.abc import Iterable, Iterator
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
        if not isinstance(value, list):
            yield _if_record(value)
        elif any(isinstance(item, dict) and "role" in item for item in value):
            yield {"messages": value}
        else:
            yield from map(_if_record, value)


def lines(path: Path) -> Iterator[str]:
    """Those that are not blank. The first may begin with a byte order mark, which `trimmed` takes off."""
    with ExitStack() as stack:
        yield from (line for line in _open(path, stack) if trimmed(line))


def trimmed(text: str) -> str:
    return text.strip(_PADDING)


def _if_record(value: Any) -> Json | None:
    return value if isinstance(value, dict) else None


def _values(path: Path) -> Iterator[Any]:
    """One for each line, unless the whole file is one value that is laid out over many lines."""
    rest: Iterable[str] = lines(path)
    first = next(iter(rest), None)
    if first is None:
        return
    value = _parsed(first)
    if value is None and trimmed(first).startswith(("{", "[")):
        rest = list(rest)
        whole = _parsed(first + "".join(rest))
        if whole is not None:
            yield whole
            return
    yield value
    yield from map(_parsed, rest)


def _open(path: Path, stack: ExitStack) -> IO[str]:
    stream: Any = stack.enter_context(path.open("rb"))
    if stream.peek(4).startswith(b"\x28\xb5\x2f\xfd"):  # Codex compresses old rollouts.
        stream = io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True))
    elif stream.peek(2).startswith(b"\x1f\x8b"):
        stream = gzip.GzipFile(fileobj=stream)
    encoding = charsets.of(stream.peek(charsets.MARK_SIZE))
    return stack.enter_context(io.TextIOWrapper(stream, encoding, errors="replace"))


def _parsed(text: str) -> Any:
    try:
        return _DECODER.decode(trimmed(text))
    except (ValueError, RecursionError):
        return None
