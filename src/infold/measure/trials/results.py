"""The folders of results that trials leave in infold's home. They hold all that the models saw, in plain text."""

import shutil
from pathlib import Path

from infold.measure.trials import journal


def folder_in(home: Path) -> Path:
    """Each trial has a folder in it, unless the user named another with `--out`."""
    return home / "trials"


def unused_since(home: Path, moment: float) -> list[Path]:
    """The folders of the trials that have not been run since then. A link leads to files that are not infold's."""
    folders = [each for each in sorted(folder_in(home).glob("*")) if each.is_dir() and not each.is_symlink()]
    return [folder for folder in folders if _last_used(folder) <= moment]


def delete(folder: Path) -> bool:
    """False if the trial is under way. Its runs are being paid for, so it is left alone."""
    if journal.is_in_use(folder):
        return False
    shutil.rmtree(folder)
    return True


def _last_used(folder: Path) -> float:
    """Each run changes the journal, and each command writes the report anew."""
    return max(path.lstat().st_mtime for path in (folder, *folder.iterdir()))
