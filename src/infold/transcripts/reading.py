"""Conversations from files. A file is known by what it holds, never by its name."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from zstandard import ZstdError

from infold.transcripts import jsonfile, opencode
from infold.transcripts.base import Reader
from infold.transcripts.claude_code import ClaudeCode
from infold.transcripts.codex import Codex
from infold.transcripts.copilot import Copilot
from infold.transcripts.gemini import Gemini
from infold.transcripts.model import Conversation, Json, Tally
from infold.transcripts.pi import Pi
from infold.transcripts.plain import Plain
from infold.transcripts.qwen import Qwen
from infold.transcripts.recordings import Recording

UNREADABLE = (OSError, EOFError, UnicodeError, sqlite3.Error, zlib.error, ZstdError)
_READERS = (Recording, Codex, Qwen, ClaudeCode, Gemini, Pi, Copilot, Plain)
_ENDINGS = (".json", ".jsonl", ".ndjson", ".jsonl.zst", ".json.gz", ".jsonl.gz", ".db", ".sqlite")
_RECORDS_TO_KNOW_A_FILE = 500


class _NotATranscript(Exception):
    pass


def files_under(paths: Iterable[Path | str]) -> list[Path]:
    """The files that `read` would open, once each and in a steady order. For a progress bar, read them one by one."""
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        inside = (
            Path(folder, name)
            for folder, _, names in os.walk(path)
            for name in names
            if name.lower().endswith(_ENDINGS)
        )
        for file in sorted(inside) if os.path.isdir(path) else [path]:  # noqa: PTH112 (Path.is_dir may raise)
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def read(
    paths: Iterable[Path | str], tally: Tally | None = None, project: Path | None = None
) -> Iterator[Conversation]:
    """The conversations in some files and folders, one file at a time. `tally` is told what was passed over.

    A database holds the conversations of every project: `project` picks those of one.
    """
    tally = Tally() if tally is None else tally
    for path in files_under(paths):
        try:
            yield from _read_file(path, tally, project)
        except (*UNREADABLE, _NotATranscript) as error:
            tally.skipped[str(path)] = getattr(error, "strerror", None) or str(error)
        else:
            tally.files_read += 1


def is_within(cwd: str, project: Path) -> bool:
    """Whether a recorded working directory is the project's folder or lies under it."""
    if not cwd or "\x00" in cwd:
        return False
    return any(Path(real(cwd)).is_relative_to(real(project)) for real in (os.path.abspath, os.path.realpath))


def _read_file(path: Path, tally: Tally, project: Path | None) -> Iterator[Conversation]:
    reader, records = _open(path, tally, project)
    for record in records:
        if record is None:
            reader.torn()
            continue
        with reader.tolerant():
            reader.add(record)
        while reader.ready:
            yield reader.ready.pop(0)
    reader.finish()
    yield from reader.ready


def _open(path: Path, tally: Tally, project: Path | None) -> tuple[Reader, Iterable[Json | None]]:
    if path.is_file():  # A pipe can be read only once.
        with path.open("rb") as file:
            if file.read(16) == b"SQLite format 3\x00":
                rows = opencode.records(path, lambda cwd: project is None or is_within(cwd, project))
                return opencode.OpenCode(path, tally), rows
    records = jsonfile.records(path)
    first: list[Json | None] = []
    for record in islice(records, _RECORDS_TO_KNOW_A_FILE):
        first.append(record)
        for kind in _READERS:
            if record and kind.claims(record):
                return kind(path, tally), chain(first, records)
    if not first:
        raise _NotATranscript("it is empty")
    if first[0] is None:
        raise _NotATranscript("it is not valid JSON or JSON Lines")
    raise _NotATranscript("it holds no conversation in a known form")
