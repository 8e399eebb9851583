"""Input and output that several commands share."""

import logging
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from infold import charsets
from infold.errors import InfoldError

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress


def read_bytes(file: Path | None) -> bytes:
    """A file, or standard input."""
    if file and str(file) != "-":
        try:
            return file.read_bytes()
        except OSError as error:
            raise InfoldError(f"cannot read {file}: {error.strerror}") from None
    if sys.stdin is None or (file is None and sys.stdin.isatty()):
        raise InfoldError("name a file, or pipe one in")
    return sys.stdin.buffer.read()


def read_text(file: Path | None) -> str:
    """Bytes that are not UTF-8 come back unchanged from `write_text`."""
    data = read_bytes(file)
    # UTF-8 keeps its mark, and so does binary output that only starts like UTF-16: both must unfold byte for byte.
    if charsets.of(data) != "utf-8":
        with suppress(UnicodeDecodeError):
            return charsets.decode(data)
    return data.decode(errors="surrogateescape")


def write_text(text: str) -> None:
    """Byte for byte: no newline is added or translated."""
    try:
        data = text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        data = text.encode(errors="surrogatepass")
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def require_consent(question: str, *, to: str, otherwise: str) -> None:
    """For a command that was not given `--yes`. Raises `InfoldError` unless the user agrees."""
    import typer

    if not can_ask():
        raise InfoldError(f"{otherwise}. Pass --yes to {to} without being asked")
    if not typer.confirm(question, err=True):
        raise InfoldError(otherwise)


def console() -> "Console":
    """With no markup, since reports quote names from outside."""
    from rich.console import Console

    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)


def print_json(report: object) -> None:
    import json

    print(json.dumps(report, indent=2))


def progress() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    errors = Console(stderr=True)
    return Progress(console=errors, transient=True, disable=not errors.is_terminal)


def own_transcripts() -> list[Path]:
    """For a command that was given no path."""
    from infold import transcripts

    found = transcripts.find()
    if not found.paths:
        raise InfoldError(f"found no transcripts in {', '.join(map(str, found.searched))}. Name some to replay")
    return found.paths


def log_to_stderr() -> None:
    logging.basicConfig(format="infold: %(message)s", level=logging.WARNING)
    logging.getLogger("infold").setLevel(logging.INFO)
