"""Carries an install or an uninstall out, in an order that never leaves an agent pointing at nothing.

The service is up before any agent is sent to it, and goes only once no agent is.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from infold import __version__, atomic
from infold.agents.install import editing, files, managers
from infold.agents.install import journal as journals
from infold.agents.install.addresses import version_at
from infold.agents.install.journal import Journal, Service
from infold.agents.install.planning import Plan
from infold.errors import InfoldError

STARTS_WITHIN = 60  # Seconds, on a busy machine.


def check_possible(plan: Plan) -> None:
    """Before the user is asked anything."""
    if plan.remote and version_at(plan.remote.base) is None:
        raise InfoldError(f"no infold that knows this access token answers at {plan.remote.url}. Nothing was changed")
    if not plan.service.manager:
        return
    try:
        managers.run(_manager_of(plan.service).probe)
    except InfoldError as error:
        raise InfoldError(
            f"no user service can be set up here: {error}. Pass --no-service, and run `infold service` yourself"
        ) from None


def service_is_current(plan: Plan, journal: Journal) -> bool:
    if plan.service != journal.service:
        return False
    if not plan.service.manager:
        return True
    wanted = _manager_of(plan.service).files
    is_set_up = all(file.is_file() and file.read_bytes() == data for file, data in wanted.items())
    return is_set_up and all(version_at(each.address) == __version__ for each in plan.service.listeners)


def install(plan: Plan, journal: Journal) -> None:
    journal.note_folders_for(journals.location())
    journal.remote = plan.remote.base if plan.remote else ""
    if not service_is_current(plan, journal):
        _remove_service(journal)
        journal.service = plan.service
        try:
            _start_service(journal)
        except InfoldError:
            if not journal.agents:
                uninstall([], journal)
            raise
    for agent, wanted in plan.changes.items():
        editing.apply(agent, wanted, journal)


def uninstall(agents: Sequence[str], journal: Journal) -> None:
    for agent in agents:
        for file in reversed(editing.files_of_agent(agent, journal)):
            editing.undo(file, journal)
    if journal.agents:
        return
    _remove_service(journal)
    _remove_empty(journal.folders)
    files.delete(journals.location())
    _remove_empty(journal.folders)  # Those that held the journal.


def _manager_of(service: Service) -> managers.Manager:
    return managers.describe(service, journals.location().parent)


def _start_service(journal: Journal) -> None:
    if not journal.service.manager:
        journals.save(journal)
        return
    manager = _manager_of(journal.service)
    journal.service_files = [str(file) for file in manager.files]
    for file in manager.files:
        journal.note_folders_for(file)
    journals.save(journal)
    for file, data in manager.files.items():
        atomic.write(file, data)
    for command in manager.start:
        managers.run(command)

    deadline = time.monotonic() + STARTS_WITHIN
    for listener in journal.service.listeners:
        while version_at(listener.address) is None:
            if time.monotonic() > deadline:
                raise InfoldError(f"the service does not answer at {listener.address}. See {manager.logs}")
            time.sleep(0.2)


def _remove_service(journal: Journal) -> None:
    if not journal.service_files:
        return
    manager = _manager_of(journal.service)
    _try_each(manager.stop)
    for file in journal.service_files:
        files.delete(Path(file))
    _try_each(manager.after_removal)
    journal.service_files = []


def _try_each(commands: Sequence[managers.Command]) -> None:
    for command in commands:
        with suppress(InfoldError):
            managers.run(command)


def _remove_empty(folders: Sequence[str]) -> None:
    for folder in sorted(folders, reverse=True):  # Each comes before the one that holds it.
        with suppress(OSError):
            Path(folder).rmdir()
