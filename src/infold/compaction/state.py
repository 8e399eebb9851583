"""The part of a checkpoint's record that says how things stand: to-dos, files, and what must be had again."""

import posixpath
from collections.abc import Iterator, Sequence

from infold.compaction import excerpts, files, steps, todos
from infold.compaction.events import Event, Step
from infold.compaction.selection import Selection
from infold.compaction.timeline import Section
from infold.phrasing import counted

FILES_CHANGED = 100
FILES_READ = 30
CLOSED_TO_DOS = 5
_LINE = 300  # Characters.
_CHANGED = "files that you changed at some point (commands and subagents may have changed more)"
_MAY_BE_STALE = "Items may have been done or dropped since: check before you act on one"


def sections(older: Sequence[Event], selection: Selection, tools: Sequence[str], fullness: float) -> Iterator[Section]:
    """`tools` are the deferred tools that the dropped steps had loaded."""
    yield from _to_dos(older, selection)

    # The recent steps count too, or a file that was just edited would be listed as only read.
    edited = [path for step in selection.kinds for path in files.changed_by(step)]
    seen = [path for step in older if isinstance(step, Step) for path in files.read_by(step)]
    changed = files.newest_last(edited)
    read = [path for path in files.newest_last([*edited, *seen]) if path not in changed and path not in edited]
    if changed:
        yield Section(_CHANGED, _by_folder(changed, round(FILES_CHANGED * fullness)))
    if read:
        yield Section("other files that you read", _by_folder(read, round(FILES_READ * fullness)))

    if selection.unread_rules:
        lines = [f"{step.output_place} {steps.subject(step.call, _LINE)}" for step in selection.unread_rules]
        yield Section("instructions that you loaded but did not fit: unfold them before you go on", "\n".join(lines))
    if tools:
        yield Section("tools to load again by search before you call them", excerpts.line(" ".join(tools), 4 * _LINE))


def _to_dos(older: Sequence[Event], selection: Selection) -> Iterator[Section]:
    """The list with its age, unless it is finished or the recent steps write all of it again."""
    updates = {step for step, kind in selection.kinds.items() if kind == "to-do" and not step.is_error}
    older_steps = [event for event in older if isinstance(event, Step)]
    recent_steps = list(selection.kinds)[len(older_steps) :]
    to_dos = todos.current(older, updates)
    in_the_end = todos.current([*older_steps, *recent_steps], updates)
    is_open = any(to_do.is_open for to_do in to_dos) and any(to_do.is_open for to_do in in_the_end)
    if not is_open or in_the_end == todos.current(recent_steps, updates):
        return
    last = max(at for at, step in enumerate(older_steps) if step in updates)
    calls_since = len(older_steps) - last - 1
    title = f"your to-do list as it stood at {older_steps[last].place}"
    if calls_since:
        title += f", {counted(calls_since, 'call')} ago"
    if calls_since or any(to_do.age for to_do in to_dos):
        title += f". {_MAY_BE_STALE}"
    yield Section(title, _to_do_list(to_dos))


def _to_do_list(to_dos: Sequence[todos.ToDo]) -> str:
    closed = [to_do for to_do in to_dos if not to_do.is_open]
    unlisted = closed[:-CLOSED_TO_DOS]
    lines = [f"({len(unlisted)} earlier ones are closed)"] if unlisted else []
    lines += [excerpts.line(str(to_do), 2 * _LINE) for to_do in to_dos if to_do not in unlisted]
    return "\n".join(lines)


def _by_folder(paths: Sequence[str], most: int) -> str:
    names: dict[str, list[str]] = {}
    for path in sorted(paths[-most:]):
        folder, name = posixpath.split(excerpts.line(path, _LINE))
        names.setdefault(folder, []).append(name)
    lines = []
    for folder, in_folder in names.items():
        listed = in_folder[0] if len(in_folder) == 1 else "{" + ", ".join(in_folder) + "}"
        lines.append(posixpath.join(folder, listed))
    if len(paths) > most:
        lines.append(f"and {len(paths) - most} more, earlier")
    return "\n".join(lines)
