"""The agent's to-do list as it stands after some steps, whichever tool keeps it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from infold.calls.tools import tool_of
from infold.compaction.events import Step

_TASK_NUMBER = re.compile(r"#(\w+)")
_LINE = re.compile(r"\[([^\]]*)\] (.*)")
_CLOSED = ("completed", "done", "cancelled", "deleted")


@dataclass(frozen=True, slots=True)
class ToDo:
    title: str
    status: str
    details: str = ""

    @property
    def is_open(self) -> bool:
        return self.status not in _CLOSED

    def __str__(self) -> str:
        details = f": {self.details}" if self.details and self.is_open else ""
        return f"[{self.status}] {self.title}{details}"


def listed_in(lines: Iterable[str]) -> list[ToDo]:
    """The to-dos again, from their lines."""
    return [ToDo(found[2], found[1]) for found in map(_LINE.fullmatch, lines) if found]


def current(steps: Iterable[Step], earlier: Iterable[ToDo] = ()) -> list[ToDo]:
    """Most tools send the whole list each time. Claude Code's task tools send one change at a time."""
    by_id: dict[str, ToDo] = {}
    for to_do in earlier:
        number = _TASK_NUMBER.match(to_do.title)
        by_id[number[1] if number else to_do.title] = to_do
    for step in steps:
        if step.is_error:
            continue
        arguments = step.call.arguments
        name = tool_of(step.call).name
        listed = arguments.get("todos", arguments.get("plan"))
        if isinstance(listed, list):
            entries = [entry for entry in listed if isinstance(entry, dict) and "status" in entry]
            by_id = {f"item {at}": _listed(entry) for at, entry in enumerate(entries)}
        elif name.endswith("task_create"):
            number = _TASK_NUMBER.search(step.output)
            id = number[1] if number else str(len(by_id) + 1)
            by_id[id] = ToDo(f"#{id} {arguments.get('subject', '')}", "pending", str(arguments.get("description", "")))
        elif name.endswith("task_update"):
            id = str(arguments.get("taskId"))
            by_id[id] = _updated(by_id.get(id, ToDo(f"#{id}", "pending")), id, dict(arguments))
    return [to_do for to_do in by_id.values() if to_do.status != "deleted"]


def _listed(entry: dict[str, Any]) -> ToDo:
    title = entry.get("content") or entry.get("step") or entry.get("description") or ""
    return ToDo(str(title), str(entry["status"]))


def _updated(to_do: ToDo, id: str, change: dict[str, Any]) -> ToDo:
    if change.get("subject"):
        to_do = replace(to_do, title=f"#{id} {change['subject']}")
    return ToDo(to_do.title, str(change.get("status") or to_do.status), str(change.get("description") or to_do.details))
