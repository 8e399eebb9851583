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


def read_text(file: Path | None) -> str:
    """A file, or standard input. Bytes that are not UTF-8 come back unchanged from `write_text`."""
    if file and str(file) != "-":
        try:
            data = file.read_bytes()
        except OSError as error:
            raise InfoldError(f"cannot read {file}: {error.strerror}") from None
    elif sys.stdin is None or (file is None and sys.stdin.isatty()):
        raise InfoldError("name a file, or pipe one in")
    else:
        data = sys.stdin.buffer.read()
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


def log_to_stderr() -> None:
    logging.basicConfig(format="infold: %(message)s", level=logging.WARNING)
    logging.getLogger("infold").setLevel(logging.INFO)
