"""Loads third-party folders and observers from entry points. Each names a class, or a function that makes one."""

from collections.abc import Iterator
from importlib.metadata import entry_points
from typing import Any

from infold.engine.events import Observer
from infold.engine.faults import Faults
from infold.folders import router
from infold.folders.layouts import Layout
from infold.folders.protocol import Declined, Folder, Section, View


def folders(faults: Faults) -> list[Folder]:
    """Plug-ins are asked first, so that they can take content that a built-in would also take."""
    return [*(_Contained(folder, faults) for folder in _load("infold.folders", faults)), *router.built_in()]


def observers(faults: Faults) -> list[Observer]:
    return _load("infold.observers", faults)


def _load(group: str, faults: Faults) -> list[Any]:
    loaded = []
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        with faults.contained(f"extension {entry.name}"):
            loaded.append(entry.load()())
    return loaded


class _Contained:
    """A plug-in that fails declines, so that it cannot take the built-in folders down with it."""

    def __init__(self, folder: Folder, faults: Faults) -> None:
        self.name = str(getattr(folder, "name", type(folder).__name__))
        self._folder, self._faults = folder, faults

    def fold(self, section: Section) -> Iterator[View | Layout]:
        declined = Declined("it failed")
        with self._faults.contained(f"extension {self.name}"):
            try:
                return iter(list(self._folder.fold(section)))
            except Declined as reason:
                declined = reason
        raise declined
