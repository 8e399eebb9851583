"""Writes a user's file all at once, so that a kill at any moment leaves it whole."""

import os
import shutil
from functools import partial
from pathlib import Path

PRIVATE = 0o600
ORDINARY = 0o666  # The umask narrows it, as for any new file.


def write(file: Path, data: bytes, new_mode: int = PRIVATE) -> None:
    """A link stays a link, and a file keeps its permissions. `new_mode` is for a file that does not exist yet."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    exists = file.exists()
    draft = _draft_of(file)
    drop_draft(file)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=PRIVATE if exists else new_mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if exists:
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        drop_draft(file)


def drop_draft(file: Path) -> None:
    """Deletes what a killed write left behind."""
    _draft_of(file.resolve()).unlink(missing_ok=True)


def _draft_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.infold-draft")
