"""The files that steps really read or changed, each under one name."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from infold.calls import exits, shell
from infold.calls.reads import command_of, files_changed, files_read
from infold.compaction.events import Step

_WORKDIR = re.compile(r"""\bworkdir["']?: ?["'](/[^"'\n]+)""")  # In a script of Codex's.
_CD = re.compile(r"(?:^|[;&\n(])\s*cd +(\S+)")
_PLAIN_FOLDER = re.compile(r"/[\w./@+-]*")
_MISSING = "No such file or directory"
_PRINTERS = frozenset({"cat", "sed", "nl", "head", "tail", "bat", "awk", "get-content", "cd", "echo", "printf"})
_SHORTEST_ROOT = 16  # Characters. To shorten a shorter path saves nothing.
_ROOT_SHARE = 0.8


def changed_by(step: Step) -> list[str]:
    """An edit that failed changed nothing. A script that failed may have got as far as writing."""
    paths = files_changed(step.call)
    if not paths or (command_of(step.call) is None and exits.failed(step.output, step.is_error)):
        return []
    return _resolved(step, paths)


def read_by(step: Step) -> list[str]:
    paths = files_read(step.call)
    if not paths or step.is_error:
        return []
    return _resolved(step, [path for path in paths if f"{path}: {_MISSING}" not in step.output])


def only_reads(step: Step) -> bool:
    """Whether a step's output is nothing but the text of files, whose ends would tell a reader nothing."""
    if not files_read(step.call):
        return False
    script = command_of(step.call) or ""
    return all(command.program in _PRINTERS for pipeline in shell.pipelines(script) for command in pipeline)


def newest_last(paths: Iterable[str]) -> list[str]:
    """Each file once. A relative path counts as the absolute one that ends in it, if there is just one."""
    paths = list(paths)
    absolute: dict[str, set[str]] = {}
    for path in paths:
        if path.startswith("/"):
            absolute.setdefault(name_of(path), set()).add(path)
    latest: dict[str, None] = {}
    for path in paths:
        fuller = [full for full in absolute.get(name_of(path), ()) if full.endswith(f"/{path}")]
        known_as = fuller[0] if len(fuller) == 1 else path
        latest.pop(known_as, None)
        latest[known_as] = None
    return list(latest)


def name_of(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def root_of(work: Sequence[Step]) -> str:
    """The folder whose path is most worth shortening: the deepest that holds most of the files that were used."""
    paths = [path for step in work for path in (*read_by(step), *changed_by(step))]
    absolute = [path for path in paths if path.startswith("/") and path.isprintable()]
    folders: Counter[str] = Counter()
    for path, uses in Counter(absolute).items():
        for slash in re.finditer("/", path):
            folders[path[: slash.start()]] += uses
    common = [folder for folder, uses in folders.items() if uses >= max(3, _ROOT_SHARE * len(absolute))]
    root = max(common, key=len, default="")
    return root if len(root) >= _SHORTEST_ROOT else ""


def _resolved(step: Step, paths: Iterable[str]) -> list[str]:
    """A shell's operands are only guessed to be files, so those that do not look like one are left out."""
    script = command_of(step.call)
    if script is not None:
        paths = [path for path in paths if re.search(r"\w[./]|\.\w", path) and not path.startswith("/dev/")]
    folder = _folder_of(step, script or "")
    if folder is None:
        return [path for path in paths if path.startswith(("/", "~"))]
    return [posixpath.normpath(posixpath.join(folder, path)) if folder and path[0] != "~" else path for path in paths]


def _folder_of(step: Step, script: str) -> str | None:
    """Where a call's relative paths start. It is "" for the agent's own folder, and None if there is no telling."""
    entered = {folder.rstrip(";") for folder in _CD.findall(script)}
    if len(entered) > 1:
        return None
    if entered:
        folder = entered.pop()
        return folder if _PLAIN_FOLDER.fullmatch(folder) else None
    arguments = step.call.arguments
    in_script = _WORKDIR.search(str(arguments.get("input", "")))
    workdir = in_script[1] if in_script else str(arguments.get("workdir", ""))
    return workdir if workdir.startswith("/") else ""
