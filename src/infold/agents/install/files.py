"""Reads and writes the user's files so that a kill at any moment leaves each one whole."""

import os
import shutil
from pathlib import Path

from infold import charsets
from infold.agents.config import read_text

_PRIVATE = 0o600


def read(file: Path) -> str | None:
    """None if there is no such file. Line ends stay as they are."""
    try:
        return read_text(file)
    except FileNotFoundError:
        return None


def write(file: Path, text: str | None) -> None:
    """None deletes the file. It keeps its encoding and byte order mark."""
    if text is None:
        delete(file)
        return
    old = file.read_bytes() if file.is_file() else b""
    write_bytes(file, charsets.encode_like(old, text))


def write_bytes(file: Path, data: bytes) -> None:
    """A link stays a link, and a file keeps its permissions. A new one is private."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_of(file)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, _PRIVATE), "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    if file.exists():
        shutil.copymode(file, draft)
    draft.replace(file)


def delete(file: Path) -> None:
    drop_draft(file)
    file.resolve().unlink(missing_ok=True)


def drop_draft(file: Path) -> None:
    """What a killed write left behind."""
    _draft_of(file.resolve()).unlink(missing_ok=True)


def missing_folders(file: Path) -> list[Path]:
    return [folder for folder in file.parents if not folder.exists()]


def _draft_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.infold-draft")
