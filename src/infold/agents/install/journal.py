"""The journal: all that `infold install` has done, and what its service needs to start.

Each step is written here before it is taken, so that `infold uninstall` can undo an install that was killed.
"""

import os
from pathlib import Path

import msgspec

from infold import atomic
from infold.agents.install import files
from infold.agents.install.changes import Edited
from infold.errors import InfoldError
from infold.settings import Settings

LOOPBACK = "127.0.0.1"


class Listener(msgspec.Struct, frozen=True):
    port: int
    origin: str  # Where its requests go. If empty, each login goes to its own backend.

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"


class Service(msgspec.Struct, frozen=True):
    """What the service runs with. It is restarted when any of this changes."""

    version: str = ""
    python: str = ""
    listeners: tuple[Listener, ...] = ()
    environment: dict[str, str] = {}  # A service inherits none of the shell's variables.
    manager: str = ""  # What starts it. Empty if the user does.
    stamp: str = ""  # When the program and the settings file last changed.


class Journal(msgspec.Struct):
    """Stored: only ever add fields with defaults."""

    service: Service = Service()
    remote: str = ""  # A team's proxy, in place of the service.
    edits: list[Edited] = []
    service_files: list[str] = []
    folders: list[str] = []  # Those that infold made.

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(record.agent for record in self.edits))

    @property
    def upstreams(self) -> dict[str, str]:
        """The origin behind each address of the service."""
        return {listener.address: listener.origin for listener in self.service.listeners}

    def records_of(self, file: str) -> list[Edited]:
        return [record for record in self.edits if record.file == file]

    def forget(self, file: str) -> None:
        self.edits = [record for record in self.edits if record.file != file]

    def note_folders_for(self, file: Path) -> None:
        self.folders += [str(folder) for folder in files.missing_folders(file) if str(folder) not in self.folders]


def location(home: Path | None = None) -> Path:
    """The settings file cannot move it, so a fault in that file never stands in the way of an uninstall."""
    folder = home or os.environ.get("INFOLD_HOME", "").strip() or Settings().home
    return Path(folder).expanduser().absolute() / "installed.json"


def load(home: Path | None = None) -> Journal:
    file = location(home)
    try:
        return msgspec.json.decode(file.read_bytes(), type=Journal)
    except (FileNotFoundError, NotADirectoryError):
        return Journal()
    except (OSError, msgspec.DecodeError) as error:
        raise InfoldError(
            f"cannot read the journal of `infold install`, {file}: {error}. Restore it from a backup, "
            "or delete it and take infold's entries out of your agents' settings"
        ) from None


def save(journal: Journal) -> None:
    file = location()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    atomic.write(file, msgspec.json.format(msgspec.json.encode(journal)))
