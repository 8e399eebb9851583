"""Which files a shell script prints, searches or changes, judged by the programs that it runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold.calls import programs, shell
from infold.calls.programs import PRINTERS
from infold.calls.shell import Command

SOURCE_URL = re.compile(r"(?i)^https?://raw\.|/raw/|\.(py|[jt]sx?|go|rs|java|[ch](pp)?|rb|sh|toml|ya?ml|patch)$")

# A program in another language, written into the command, that reads a file.
_INLINE_READ = re.compile(
    r"""\bopen\( | read_text\( | read_bytes\( | getsource | readFile | File\.read | file_get_contents
    | (?i: ReadAll(?:Text|Lines|Bytes) | ::(?:ReadLines|OpenText|OpenRead) | \bStreamReader\b | \.OpenText\( )""",
    re.VERBOSE,
)
_EXTRACTS_TO_STDOUT = re.compile(r"-q*p|-?[xzjJf]*O[xzjJf]*|--to-stdout")
_UNPACKS_TO_STDOUT = frozenset({"-c", "-dc", "-cd", "--stdout"})
_RANGE_OPTIONS = frozenset({"-totalcount", "-tail", "-head", "--line-range"})
_PATCH_OPTIONS = frozenset({"-p", "-u", "--patch"})
# Diffs whose changed lines do not start with a sign, so that no folder can tell them from the rest.
_UNSIGNED_DIFF = re.compile(r"--word-diff|--color-words|range-diff$|difftool$")
_TERMINAL = ("/dev/stdout", "/dev/stderr")
_MAX_NESTING = 3
_MAX_PATH = 4096


@dataclass(slots=True)
class Use:
    """What one call does with files."""

    whole: list[str] = field(default_factory=list)  # The files that it prints from start to end.
    ranged: list[str] = field(default_factory=list)  # Those of which it prints a range.
    read_through: list[str] = field(default_factory=list)  # Those of both that it does not just search or compare.
    changed: list[str] = field(default_factory=list)
    unnamed: bool = False  # It prints a file, or part of one, whose name the call does not give.
    searches: list[str] = field(default_factory=list)  # The pattern of each search over many files.
    given: list[str] = field(default_factory=list)  # What is passed to programs that may or may not print it.


def is_path(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) < _MAX_PATH


def use_of(script: str) -> Use:
    use = Use(unnamed=_INLINE_READ.search(script) is not None)
    for pipeline in _pipelines(script, depth=0):
        for command in pipeline:
            use.changed += _changed_by(command)
        is_redirected = any(path not in _TERMINAL for path in pipeline[-1].outputs)
        if not is_redirected:
            _add_printed(pipeline, use)
    return use


def _pipelines(script: str, depth: int) -> Iterator[list[Command]]:
    """As `shell.pipelines`, but also those that run inside `bash -c`, `ssh`, `xargs` and the like."""
    for pipeline in shell.pipelines(script):
        if depth < _MAX_NESTING:
            for inner in _inner_scripts(pipeline):
                yield from _pipelines(inner, depth + 1)
        yield [_launched(command) for command in pipeline]


def _inner_scripts(pipeline: list[Command]) -> Iterator[str]:
    for command in pipeline:
        is_launcher = command.program in programs.LAUNCHERS
        for word in command.words[1:]:
            if "$(" in word or (is_launcher and " " in word):
                yield word


def _launched(command: Command) -> Command:
    """For `sudo cat x`, the command `cat x`."""
    if command.program not in programs.LAUNCHERS:
        return command
    for at, word in enumerate(command.words):
        program = shell.program_of(word)
        if program in PRINTERS or program in ("git", "tee"):
            fed_files = ("{}",) if command.program in ("xargs", "fd") else ()
            return Command(command.words[at:] + fed_files, command.stdin, command.outputs)
    return command


def _add_printed(pipeline: list[Command], use: Use) -> None:
    is_cut = any(command.program in programs.CUTTERS for command in pipeline)
    is_picked_from = any(programs.picks_lines(_as_search(command)) for command in pipeline)
    for command in pipeline:
        files = _printed_by(_as_search(command), use)
        named = [path for path in files if not _is_placeholder(path)]
        if len(named) < len(files):
            use.unnamed = True
        named = [path for path in named if is_path(path)]

        if is_cut or _asks_for_range(command):
            use.ranged += named
        else:
            use.whole += named
        if not is_picked_from:
            use.read_through += named


def _as_search(command: Command) -> Command:
    """`git grep` takes its words as ripgrep does."""
    if command.program == "git" and "grep" in command.words:
        words = command.words[command.words.index("grep") + 1 :]
        return Command(("rg", *words), command.stdin, command.outputs)
    return command


def _is_placeholder(path: str) -> bool:
    return "$" in path or "{}" in path


def _asks_for_range(command: Command) -> bool:
    if command.program == "dd":
        return any(word.startswith(("skip=", "count=")) for word in command.words)
    return command.program in PRINTERS and any(word.lower() in _RANGE_OPTIONS for word in command.words)


def _printed_by(command: Command, use: Use) -> list[str]:
    """The files that a command prints. Anything else that it shows is noted in `use`."""
    program, words = command.program, command.words[1:]
    passes_input_on = program in PRINTERS or program in ("", "tee", "dd")
    files = [command.stdin] if command.stdin and passes_input_on else []

    if program in PRINTERS and not programs.edits_in_place(command):
        operands = programs.operands(words, PRINTERS[program])
        if program in programs.SEARCHERS and programs.names_its_hits(program, words, operands.files):
            use.searches += operands.scripts
            return []
        return files + operands.files

    if _prints_unnamed_file(program, words):
        use.unnamed = True
    printed = _printed_by_other(program, words)
    if printed is None:
        use.given += [command.stdin, *(word for word in words if "://" not in word and not word.startswith("-"))]
        return files
    return files + printed


def _printed_by_other(program: str, words: Sequence[str]) -> list[str] | None:
    """For programs that print files only when asked to. None if it is not known what the program does."""
    if program == "git":
        return _shown_by_git(words)
    if program in ("curl", "wget", "gh", "tar", "unzip"):
        return []
    if program in programs.UNPACKERS and not _UNPACKS_TO_STDOUT.isdisjoint(words):
        return programs.operands(words).files
    if program == "dd":
        inputs = [word.removeprefix("if=") for word in words if word.startswith("if=")]
        return [path for path in inputs if not path.startswith("/dev/")]
    if program == "cp" and words and words[-1] == "/dev/stdout":
        return programs.operands(words[:-1]).files
    if "json.tool" in words:
        return list(words[words.index("json.tool") + 1 :])
    return None


def _prints_unnamed_file(program: str, words: Sequence[str]) -> bool:
    if program == "git":
        draws_patches = "--graph" in words and not _PATCH_OPTIONS.isdisjoint(words)
        return draws_patches or any(_UNSIGNED_DIFF.match(word) for word in words)
    if program in ("curl", "wget", "gh"):
        addresses = [word[:_MAX_PATH] for word in words if "/" in word]
        return any(SOURCE_URL.search(address) or "/contents/" in address for address in addresses)
    if program in ("tar", "unzip"):
        return any(_EXTRACTS_TO_STDOUT.fullmatch(word) for word in words[:3])
    return False


def _shown_by_git(words: Sequence[str]) -> list[str]:
    """A file at a revision is written REVISION:PATH."""
    operands = [word for word in words if not word.startswith("-")]
    if "blame" in operands or "cat-file" in operands:
        return [operands[-1].rpartition(":")[2]]
    if "show" not in operands:
        return []
    shown = operands[operands.index("show") + 1 :]
    return [word.rpartition(":")[2] for word in shown if ":" in word]


def _changed_by(command: Command) -> list[str]:
    paths = list(command.outputs)
    if command.program == "tee":
        paths += programs.operands(command.words[1:]).files
    elif programs.edits_in_place(command):
        words = [word for word in command.words[1:] if word]  # The empty word is the suffix in BSD's `sed -i ""`.
        paths += programs.operands(words, PRINTERS[command.program]).files
    return [path for path in paths if is_path(path) and not path.startswith("/dev/")]
