"""A task's files: one snapshot for the whole trial, a fresh copy of it for each run, and its setup and check."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from infold.errors import InfoldError
from infold.measure.trials import processes
from infold.measure.trials.suite import Command, Commit, Suite, SuiteError, Task

_NOT_CONTENT = (".git", "__pycache__", ".pytest_cache")  # These change though nobody edits the folder.


def fingerprint(task: Task, hidden: Collection[Path]) -> str:
    """Changes when a run of the task would no longer be the same experiment."""
    hasher = hashlib.sha256(repr((task.name, task.prompts, task.setup, task.check, task.timeout)).encode())
    if isinstance(task.source, Commit):
        hasher.update(f"{task.source.id}/{task.source.subfolder}".encode())
    elif task.source:
        for file in _files(task.source, hidden):
            hasher.update(os.fsencode(file.relative_to(task.source)))
            hasher.update(_content_digest(task, file))
    return hasher.hexdigest()


def _files(folder: Path, hidden: Collection[Path]) -> list[Path]:
    files = []
    for path in sorted(folder.iterdir()):
        if path.name in _NOT_CONTENT or path in hidden or path.is_symlink():
            continue
        if path.is_dir():
            files += _files(path, hidden)
        elif path.is_file():
            files.append(path)
    return files


def _content_digest(task: Task, file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return hashlib.file_digest(content, "sha256").digest()
    except OSError as error:
        raise SuiteError(f"task {task.name!r}: `folder` holds {file}, which cannot be read: {error.strerror}") from None


class Workspace:
    def __init__(self, suite: Suite, task: Task, snapshot: Path) -> None:
        self._suite = suite
        self._task = task
        self._snapshot = snapshot

    async def take_snapshot(self, hidden: Collection[Path], log: Path) -> None:
        """So that all runs start alike, although the user goes on working in the folder."""
        source = self._task.source
        if isinstance(source, Path):
            await self._copy(source, self._snapshot, hidden)
            return
        self._snapshot.mkdir()
        if source:
            # A clone would bring later commits along, and one of those may well be the solution.
            fetch = ("fetch", "--quiet", "--no-tags", "--update-shallow", str(source.repository), source.id)
            for words in (("init", "--quiet"), fetch, ("checkout", "--quiet", "-B", "main", source.id)):
                if await processes.run(["git", *words], self._snapshot, os.environ, log):
                    raise self._error("commit", f"cannot be checked out: {processes.last_words(log)}")

    async def fresh_copy(self, root: Path, repeat: int, log: Path) -> Path:
        """The folder that the agent works in, set up."""
        folder = root / "project"
        await self._copy(self._snapshot, folder, ())
        if isinstance(self._task.source, Commit):
            folder /= self._task.source.subfolder
        if self._task.setup:
            code = await self._run("setup", self._task.setup, folder, repeat, log)
            if code != 0:
                ending = "ran out of time" if code is None else f"ended with code {code}"
                raise self._error("setup", f"{ending}: {processes.last_words(log)}")
        return folder

    async def passes(self, folder: Path, repeat: int, log: Path) -> bool:
        try:
            return await self._run("check", self._task.check, folder, repeat, log) == 0
        except SuiteError as error:  # The program may be one that the agent was to write.
            log.write_text(str(error), encoding="utf-8")
            return False

    async def _run(self, field: str, command: Command, folder: Path, repeat: int, log: Path) -> int | None:
        """The exit code, or None if time ran out."""
        env = {**os.environ, "INFOLD_REPEAT": str(repeat)}
        if self._suite.file:
            env["INFOLD_SUITE_DIR"] = str(self._suite.file.parent)
        try:
            return await asyncio.wait_for(processes.run(command, folder, env, log), self._task.timeout)
        except TimeoutError:
            return None
        except InfoldError as error:
            raise self._error(field, f"failed: {error}") from None

    async def _copy(self, source: Path, target: Path, hidden: Collection[Path]) -> None:
        def left_out(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if _stays_behind(Path(folder, name), hidden)]

        try:
            await asyncio.to_thread(shutil.copytree, source, target, symlinks=True, ignore=left_out)
            await asyncio.to_thread(_point_links_inward, source, target)
        except OSError as error:
            raise self._error("folder", f"cannot be copied: {error}") from None

    def _error(self, field: str, problem: str) -> SuiteError:
        return SuiteError(f"task {self._task.name!r}: `{field}` {problem}")


def _stays_behind(path: Path, hidden: Collection[Path]) -> bool:
    # A work tree's .git is a file that points to the user's own repository, where the agent's commits would land.
    if path in hidden or (path.name == ".git" and path.is_file()):
        return True
    return not (path.is_symlink() or path.is_dir() or path.is_file())  # A socket or a pipe cannot be copied.


def _point_links_inward(source: Path, copy: Path) -> None:
    """An absolute link into the source would let an edit in the copy change the original."""
    for link in filter(Path.is_symlink, list(copy.rglob("*"))):
        target = link.readlink()
        if target.is_relative_to(source):
            link.unlink()
            link.symlink_to(os.path.relpath(copy / target.relative_to(source), link.parent))
