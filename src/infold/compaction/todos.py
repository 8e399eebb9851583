"""The agent's to-do list as it stands after some events, whichever tool keeps it.

Agents often stop updating a list and do the work all the same. So an open item is told in the past tense, with its age,
once the user has spoken since it was written.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from typing import Any

from infold.calls.tools import tool_of
from infold.compaction.events import Event, Speech, Step
from infold.phrasing import counted

_TASK_NUMBER = re.compile(r"#(\w+)")
_LINE = re.compile(r"\[([^\]]*)\] (.*)")
_DATED = re.compile(r"was (.*) (\d+) user messages? ago")
_CLOSED = ("completed", "done", "cancelled", "deleted")


@dataclass(frozen=True, slots=True)
class ToDo:
    title: str
    status: str
    details: str = ""
    age: int = 0  # The user's messages since it was last written.

    @property
    def is_open(self) -> bool:
        return self.status not in _CLOSED

    def __str__(self) -> str:
        if not self.is_open:
            return f"[{self.status}] {self.title}"
        status = f"was {self.status} {counted(self.age, 'user message')} ago" if self.age else self.status
        details = f": {self.details}" if self.details else ""
        return f"[{status}] {self.title}{details}"


def listed_in(lines: Iterable[str]) -> list[ToDo]:
    """The to-dos again, from their lines."""
    to_dos = []
    for line in filter(None, map(_LINE.fullmatch, lines)):
        status, title = line.groups()
        dated = _DATED.fullmatch(status)
        to_dos.append(ToDo(title, dated[1], age=int(dated[2])) if dated else ToDo(title, status))
    return to_dos


def current(events: Iterable[Event], updates: Container[Step], earlier: Iterable[ToDo] = ()) -> list[ToDo]:
    """`updates` are the calls of a to-do tool among the events."""
    by_id: dict[str, ToDo] = {}
    for to_do in earlier:
        number = _TASK_NUMBER.match(to_do.title)
        by_id[number[1] if number else to_do.title] = to_do
    last_message = -1  # One message may come as several texts.
    for event in events:
        if isinstance(event, Speech):
            if event.voice == "user" and event.index != last_message:
                last_message = event.index
                by_id = {id: replace(to_do, age=to_do.age + 1) for id, to_do in by_id.items()}
        elif event in updates and not event.is_error:
            by_id = _after(event, by_id)
    return [to_do for to_do in by_id.values() if to_do.status != "deleted"]


def _after(update: Step, by_id: dict[str, ToDo]) -> dict[str, ToDo]:
    """Most tools send the whole list each time. Claude Code's task tools send one change at a time."""
    arguments = update.call.arguments
    name = tool_of(update.call).name
    listed = arguments.get("todos", arguments.get("plan"))
    if isinstance(listed, list):
        entries = [entry for entry in listed if isinstance(entry, dict) and "status" in entry]
        return {f"item {at}": _listed(entry) for at, entry in enumerate(entries)}
    if name.endswith("task_create"):
        number = _TASK_NUMBER.search(update.output)
        id = number[1] if number else str(len(by_id) + 1)
        created = ToDo(f"#{id} {arguments.get('subject', '')}", "pending", str(arguments.get("description", "")))
        return by_id | {id: created}
    if name.endswith("task_update"):
        id = str(arguments.get("taskId"))
        return by_id | {id: _updated(by_id.get(id, ToDo(f"#{id}", "pending")), id, dict(arguments))}
    return by_id


def _listed(entry: dict[str, Any]) -> ToDo:
    title = entry.get("content") or entry.get("step") or entry.get("description") or ""
    return ToDo(str(title), str(entry["status"]))


def _updated(to_do: ToDo, id: str, change: dict[str, Any]) -> ToDo:
    if change.get("subject"):
        to_do = replace(to_do, title=f"#{id} {change['subject']}")
    return ToDo(to_do.title, str(change.get("status") or to_do.status), str(change.get("description") or to_do.details))
