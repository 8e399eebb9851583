"""Reads a suite: a TOML file of `[[task]]` tables. Every complaint names the task and the field."""

import math
import subprocess
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from infold.errors import InfoldError, why_unreadable

Command = str | tuple[str, ...]  # A line for the shell, or a program with its arguments.

DEFAULT_TIMEOUT = 1800.0
_FIELDS = ("name", "folder", "commit", "prompt", "setup", "check", "timeout")


class SuiteError(InfoldError):
    pass


@dataclass(frozen=True)
class Commit:
    repository: Path
    id: str
    subfolder: str  # Where in the repository the agent works.


@dataclass(frozen=True)
class Task:
    name: str
    prompts: tuple[str, ...]  # One for each turn.
    check: Command
    source: Path | Commit | None = None  # With none, `setup` starts from an empty folder.
    setup: Command | None = None
    timeout: float = DEFAULT_TIMEOUT


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: tuple[Task, ...]
    file: Path | None = None


class _BadField(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}` {problem}")


def parse(text: str, file: Path) -> Suite:
    """Folders are relative to `file`."""
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SuiteError(f"{file} is not valid TOML: {why_unreadable(error)}") from None
    tasks: dict[str, Task] = {}
    for number, table in enumerate(_task_tables(document, file), start=1):
        name = table.get("name")
        label = repr(name) if isinstance(name, str) and name.strip() else f"number {number}"
        try:
            task = _task(table, file.absolute().parent)
            if task.name in tasks:
                raise _BadField("name", "is also that of an earlier task")
        except _BadField as error:
            raise SuiteError(f"{file}: task {label}: {error}") from None
        tasks[task.name] = task
    return Suite(file.name, tuple(tasks.values()), file.resolve())


def _task_tables(document: dict[str, Any], file: Path) -> list[dict[str, Any]]:
    for key in document:
        if key != "task":
            raise SuiteError(f"{file}: `{key}` stands outside any [[task]] table, and a suite holds nothing else")
    tables = document.get("task")
    if not tables:
        raise SuiteError(f"{file} has no [[task]] table")
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise SuiteError(f"{file}: each task starts with [[task]], in double brackets")
    return tables


def _task(table: dict[str, Any], base: Path) -> Task:
    for field in table:
        if field not in _FIELDS:
            raise _BadField(field, f"is not a field. {_advice(field)}")
    for field in ("name", "prompt", "check"):
        if field not in table:
            raise _BadField(field, "is missing")
    return Task(
        name=_text("name", table["name"]).strip(),
        prompts=_prompts(table["prompt"]),
        check=_command("check", table["check"]),
        setup=_command("setup", table["setup"]) if "setup" in table else None,
        timeout=_seconds(table.get("timeout", DEFAULT_TIMEOUT)),
        source=_source(table, base),
    )


def _advice(unknown: str) -> str:
    near = get_close_matches(unknown.lower(), _FIELDS, n=1, cutoff=0.55)
    if near:
        return f"Did you mean `{near[0]}`?"
    return f"The fields are {', '.join(_FIELDS)}"


def _text(field: str, value: Any) -> str:
    if not isinstance(value, str):
        raise _BadField(field, f"must be text in quotes, not {value!r}")
    if not value.strip():
        raise _BadField(field, "is empty")
    if "\0" in value:
        raise _BadField(field, "holds a NUL character")
    return value


def _prompts(value: Any) -> tuple[str, ...]:
    if value == []:
        raise _BadField("prompt", "is an empty list")
    turns = value if isinstance(value, list) else [value]
    return tuple(_text("prompt", turn) for turn in turns)


def _command(field: str, value: Any) -> Command:
    if not isinstance(value, list):
        return _text(field, value)
    if not value:
        raise _BadField(field, "is an empty list")
    return tuple(_text(field, word) for word in value)


def _seconds(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise _BadField("timeout", f"must be a number of seconds above 0, not {value!r}")
    return float(value)


def _source(table: dict[str, Any], base: Path) -> Path | Commit | None:
    folder = _folder(table["folder"], base) if "folder" in table else None
    if "commit" in table:
        return _commit(_text("commit", table["commit"]).strip(), folder, base)
    if folder is None and "setup" not in table:
        raise _BadField("folder", "is missing. A task needs a `folder`, a `commit`, or a `setup` that makes its files")
    return folder


def _folder(value: Any, base: Path) -> Path:
    try:
        folder = (base / Path(_text("folder", value)).expanduser()).resolve()
        exists = folder.is_dir()
    except (OSError, RuntimeError) as error:
        raise _BadField("folder", f"cannot be opened: {error}") from None
    if not exists:
        raise _BadField("folder", f"names {folder}, which is not a folder")
    return folder


def _commit(name: str, folder: Path | None, base: Path) -> Commit:
    """The repository is the one around the task's folder, or else around the suite."""
    inside = folder or base
    top = _ask_git(inside, "--show-toplevel")
    if top is None:
        raise _BadField("commit", f"needs a git repository, and {inside} is not in one. Name it in `folder`")
    id = _ask_git(inside, "--verify", "--end-of-options", f"{name}^{{commit}}")
    if id is None:
        raise _BadField("commit", f"names {name!r}, which is not a commit of {top}")
    subfolder = _ask_git(folder, "--show-prefix") if folder else ""
    return Commit(Path(top), id, subfolder or "")


def _ask_git(folder: Path, *question: str) -> str | None:
    try:
        done = subprocess.run(["git", "rev-parse", *question], cwd=folder, capture_output=True, encoding="utf-8")
    except FileNotFoundError:
        raise _BadField("commit", "needs git, which is not installed") from None
    return done.stdout.strip() if done.returncode == 0 else None
