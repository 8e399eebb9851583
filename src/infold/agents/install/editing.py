"""Makes and undoes an agent's changes on disk. The journal is written before each file is."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from infold import atomic
from infold.agents.install import changes, files
from infold.agents.install import journal as journals
from infold.agents.install.changes import Change, Edited, Made
from infold.agents.install.documents import format_of
from infold.agents.install.journal import Journal
from infold.errors import InfoldError


def preview(agent: str, wanted: Sequence[Change], journal: Journal) -> list[Made]:
    """The changes that the files lack. Raises `InfoldError` for a file that cannot take them."""
    news = []
    for file in _files_of(wanted):
        _, record = _edited(agent, file, wanted, journal)
        present = settings_in(file)
        news += [made for made in record.made if not changes.holds(present, made.change)]
        if Path(file).exists() and not os.access(file, os.W_OK):
            raise InfoldError(f"{file} is read-only")
    return news


def apply(agent: str, wanted: Sequence[Change], journal: Journal) -> None:
    """Each file is read anew, since its agent may have written to it while the user was being asked."""
    for file in _files_of(wanted):
        text, record = _edited(agent, file, wanted, journal)
        journal.edits.append(record)
        journal.note_folders_for(Path(file))
        journals.save(journal)
        _write_if_changed(file, text)
        journal.forget(file)
        journal.edits.append(record)
        journals.save(journal)
    for file in files_of_agent(agent, journal):
        if file not in _files_of(wanted):
            undo(file, journal)


def undo(file: str, journal: Journal) -> None:
    _write_if_changed(file, unedited(file, journal))
    journal.forget(file)
    journals.save(journal)


def unedited(file: str, journal: Journal) -> str | None:
    """The file's text without infold's changes. None if there would be no file."""
    with _blaming(file):
        return changes.undo(files.read(Path(file)), journal.records_of(file))


def settings_in(file: str) -> dict[str, Any]:
    with _blaming(file):
        return format_of(Path(file)).load(files.read(Path(file)) or "")


def files_of_agent(agent: str, journal: Journal) -> list[str]:
    return list(dict.fromkeys(record.file for record in journal.edits if record.agent == agent))


def _files_of(wanted: Sequence[Change]) -> list[str]:
    return list(dict.fromkeys(change.file for change in wanted))


def _edited(agent: str, file: str, wanted: Sequence[Change], journal: Journal) -> tuple[str, Edited]:
    """An earlier install is taken out first, so that installing twice is the same as installing once."""
    original = unedited(file, journal)
    with _blaming(file):
        return changes.apply(agent, file, original, [change for change in wanted if change.file == file])


def _write_if_changed(file: str, text: str | None) -> None:
    with _blaming(file):
        atomic.drop_draft(Path(file))
        if text != files.read(Path(file)):
            files.write(Path(file), text)


@contextmanager
def _blaming(file: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InfoldError(f"{file} is not in UTF-8") from None
    except ValueError as error:
        raise InfoldError(f"{file} is not valid: {error}") from None
    except OSError as error:
        raise InfoldError(f"{file}: {error.strerror}") from None
