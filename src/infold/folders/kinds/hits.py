"""Search output as files with their hits, whichever tool or client printed it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

_NAME = r"[^\s:\"'`<>|*?=;,{}]"
_EXTENSION = r"\.[A-Za-z][\w+-]{0,15}"
_SPACED = rf"[\w./\\~]{_NAME}{{0,200}}+(?: {_NAME}{{1,80}}+){{1,4}}"
# A path has a folder or an extension, and a line number has no leading zero. The time in a log line has neither.
_HIT = re.compile(rf"((?:[A-Za-z]:(?=[/\\]))?(?:{_SPACED}(?=:[1-9])|{_NAME}{{1,400}}+)):([1-9]\d{{0,8}}:)?")
_FILE = re.compile(
    rf"(?:{_EXTENSION}|(?<![^/\\])[A-Z][A-Za-z]+file|(?<![^/\\])[A-Z]{{6,12}}|[/\\][A-Za-z][\w-]{{0,60}})$"
)
_HAS_CONTEXT = re.compile(r"\.[A-Za-z]\w{0,15}-\d{1,9}-")
_NUMBER = re.compile(r"[1-9]\d{0,8}[:-]")
_HEADING = re.compile(rf"(?:File: )?((?:[A-Za-z]:)?(?:{_SPACED}|{_NAME}{{1,400}}+)):?\r?")
_HEADED = re.compile(r"(?:L| +Line )?[1-9]\d{0,8}([:-])")
SEPARATORS = ("--", "--\r")


@dataclass(slots=True)
class File:
    """A run of lines from one file. Each row is a line less its path: `12:hit`, `13-context`, `:hit` or `--`."""

    path: str
    start: int
    rows: list[str] = field(default_factory=list)
    heading: str = ""  # Set where the tool already prints the path once, above the hits.


@dataclass(slots=True)
class Search:
    parts: list[File | str]  # A string is a line that belongs to no file.
    # Claude Code prints paths relative to this folder, except on lines with no colon, where they stay absolute.
    workdir: str = ""

    @property
    def files(self) -> list[File]:
        return [part for part in self.parts if isinstance(part, File)]


def path_of(line: str) -> str:
    """The file that a line is a hit in, or nothing."""
    found = _HIT.match(line)
    if not found:
        return ""
    path = found[1]
    if not _FILE.search(path[-80:]) or _HAS_CONTEXT.search(path):
        return ""
    return path if found[2] or not path.isupper() else ""


def has_path(line: str) -> bool:
    return bool((":" in line and path_of(line)) or _HAS_CONTEXT.search(line.partition(" ")[0]))


def is_headed(line: str) -> bool:
    return bool(_HEADED.match(line))


def is_context(row: str) -> bool:
    found = _HEADED.match(row)
    return found[1] == "-" if found else row.startswith("-")


def line_of(path: str, row: str, workdir: str = "") -> str:
    """The reverse of parsing: a row with its path in front again."""
    if row in SEPARATORS:
        return row
    number = _NUMBER.match(row)
    line = f"{path}{number[0][-1] if number else ''}{row}"
    return line if ":" in line else workdir + line


def parser_for(sample: Sequence[str]) -> Callable[[list[str]], Search] | None:
    """How to read output with these lines, if it is a search at all."""
    if sum(map(is_headed, sample)) > len(sample) / 2:
        return parse_headed
    if sum(map(has_path, sample)) > len(sample) / 5:
        return parse
    return None


def parse(lines: list[str]) -> Search:
    paths = _paths(lines)
    search = Search([])
    file: File | None = None
    ahead = 0  # The next line that is a hit. A line of context may belong to its file.
    for index, line in enumerate(lines):
        while ahead < len(lines) - 1 and (ahead < index or not paths[ahead]):
            ahead += 1
        path, row = paths[index], ""
        if path:
            row = _row(line[len(path) :])
        elif file and line in SEPARATORS:
            path, row = file.path, line
        else:
            path, row = _context(line, (file.path if file else "", paths[ahead]), search)
        if not path:
            file = None
            search.parts.append(line)
            continue
        if not file or file.path != path:
            file = File(path, index)
            search.parts.append(file)
        file.rows.append(row)
    return search


def parse_headed(lines: list[str]) -> Search:
    """The layout of `rg --heading`, Gemini CLI and OpenCode."""
    search = Search([])
    file: File | None = None
    for index, line in enumerate(lines):
        if file and (is_headed(line) or line in SEPARATORS):
            file.rows.append(line)
        elif index + 1 < len(lines) and is_headed(lines[index + 1]) and (path := heading_of(line)):
            file = File(path, index + 1, heading=line)
            search.parts.append(file)
        else:
            file = None
            search.parts.append(line)
    return search


def heading_of(line: str) -> str:
    found = _HEADING.fullmatch(line)
    return found[1] if found and _FILE.search(found[1][-80:]) else ""


def _paths(lines: list[str]) -> list[str]:
    """The file that each line is a hit in, or nothing. Most lines are in the same file as the hit before them."""
    paths = []
    latest = ""
    for line in lines:
        if latest and line.startswith(f"{latest}:"):
            path = latest
        elif latest and line.startswith(f"{latest}-"):
            path = ""  # A line of context.
        else:
            path = path_of(line)
        paths.append(path)
        latest = path or latest
    return paths


def _row(rest: str) -> str:
    number = _NUMBER.match(rest, 1)
    return rest[1:] if number and number[0][-1] == rest[0] else rest


def _context(line: str, near: tuple[str, str], search: Search) -> tuple[str, str]:
    """A line from -A, -B or -C belongs to the hit above or the hit below."""
    for path in filter(None, near):
        at = line.find(f"{path}-", 0, 800)
        folder = line[: max(at, 0)]
        if at < 0 or (folder and (":" in line or folder[0] != "/" or folder[-1] != "/")):
            continue
        if folder and search.workdir not in ("", folder):
            continue
        search.workdir = search.workdir or folder
        return path, _row(line[at + len(path) :])
    return "", ""
