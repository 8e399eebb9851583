"""What several commands share."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from infold.errors import InfoldError

if TYPE_CHECKING:
    from rich.console import Console


def read_text(file: Path | None) -> str:
    """A file, or standard input. Bytes that are not UTF-8 come back unchanged from `write_text`."""
    try:
        data = sys.stdin.buffer.read() if file is None or str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise InfoldError(f"cannot read {file}: {error.strerror}") from None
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
    """For reports that quote names from outside: no markup, and no error for a character that the terminal lacks."""
    from rich.console import Console

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 120)


def log_to_stderr() -> None:
    logging.basicConfig(format="infold: %(message)s", level=logging.WARNING)
    logging.getLogger("infold").setLevel(logging.INFO)
