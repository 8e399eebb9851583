"""The part of a checkpoint's record that says how things stand: to-dos, files, and what must be had again."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from infold.calls.reads import files_changed, files_read
from infold.compaction import excerpts, steps, todos
from infold.compaction.events import Step
from infold.compaction.selection import Selection
from infold.compaction.timeline import Section

FILES_CHANGED = 100
FILES_READ = 30
DONE_TO_DOS = 5
_SHORTEST_ROOT = 16  # Characters. To shorten a shorter path saves nothing.
_LINE = 300


def sections(older: Sequence[Step], selection: Selection, tools: Sequence[str], fullness: float) -> Iterator[Section]:
    """`tools` are the deferred tools that the dropped steps had loaded."""
    to_dos = todos.current(step for step in older if selection.kinds[step] == "to-do")
    if any(to_do.is_open for to_do in to_dos):
        yield Section("your to-do list at this point", _to_do_list(to_dos))
    worked = [step for step in older if not step.is_error]
    changed = _newest_last(path for step in worked for path in files_changed(step.call))
    read = [path for path in _newest_last(p for step in worked for p in files_read(step.call)) if path not in changed]
    if changed:
        yield Section("files that you changed", _by_folder(list(changed), round(FILES_CHANGED * fullness)))
    if read:
        yield Section("other files that you read", _by_folder(read, round(FILES_READ * fullness)))
    if selection.unread_rules:
        lines = [f"{step.output_place} {steps.subject(step.call, _LINE)}" for step in selection.unread_rules]
        yield Section("instructions that still apply but did not fit: unfold them before you go on", "\n".join(lines))
    if tools:
        yield Section("tools to load again by search before you call them", excerpts.line(" ".join(tools), 4 * _LINE))


def root_of(work: Sequence[Step]) -> str:
    """The folder whose name is most worth shortening: the deepest that holds most of the files that were used."""
    paths = [path for step in work for path in (*files_read(step.call), *files_changed(step.call))]
    absolute = [path for path in paths if path.startswith("/") and path.isprintable()]
    folders: Counter[str] = Counter()
    for path, uses in Counter(absolute).items():
        for end in range(1, len(path)):
            if path[end] == "/":
                folders[path[:end]] += uses
    common = [folder for folder, uses in folders.items() if uses >= max(3, 0.8 * len(absolute))]
    root = max(common, key=len, default="")
    return root if len(root) >= _SHORTEST_ROOT else ""


def _to_do_list(to_dos: Sequence[todos.ToDo]) -> str:
    done = [to_do for to_do in to_dos if not to_do.is_open]
    unlisted = done[:-DONE_TO_DOS]
    lines = [f"({len(unlisted)} earlier ones are closed)"] if unlisted else []
    lines += [excerpts.line(str(to_do), 2 * _LINE) for to_do in to_dos if to_do not in unlisted]
    return "\n".join(lines)


def _newest_last(paths: Iterable[str]) -> dict[str, None]:
    newest_first = dict.fromkeys(reversed(list(paths)))
    return dict.fromkeys(reversed(newest_first))


def _by_folder(paths: Sequence[str], most: int) -> str:
    names: dict[str, list[str]] = {}
    for path in sorted(paths[-most:]):
        folder, name = posixpath.split(excerpts.line(path, _LINE))
        names.setdefault(folder, []).append(name)
    lines = []
    for folder, files in names.items():
        listed = files[0] if len(files) == 1 else "{" + ", ".join(files) + "}"
        lines.append(posixpath.join(folder, listed))
    if len(paths) > most:
        lines.append(f"and {len(paths) - most} more, earlier")
    return "\n".join(lines)
