"""Reads and writes an agent's settings files as text."""

from pathlib import Path

from infold import atomic, charsets
from infold.agents.config import read_text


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
    atomic.write(file, charsets.encode_like(old, text))


def delete(file: Path) -> None:
    atomic.drop_draft(file)
    file.resolve().unlink(missing_ok=True)


def missing_folders(file: Path) -> list[Path]:
    return [folder for folder in file.parents if not folder.exists()]
