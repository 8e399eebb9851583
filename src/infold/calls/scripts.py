"""Which files a shell script prints, searches or changes, judged by the programs that it runs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold.calls import shell
from infold.calls.shell import Command

SOURCE_URL = re.compile(r"(?i)^https?://raw\.|/raw/|\.(py|[jt]sx?|go|rs|java|[ch](pp)?|rb|sh|toml|ya?ml|patch)$")
_SCRIPT_READ = re.compile(r"\bopen\(|read_text\(|readFile|File\.read|getsource|ReadAllText|file_get_contents")
_TO_STDOUT = re.compile(r"-q*p|-?[xzjJf]*O[xzjJf]*|--to-stdout")
# Diffs whose changed lines do not start with a sign, so that no folder can tell them from the rest.
_UNSIGNED_DIFF = re.compile(r"--word-diff|--color-words|range-diff$|difftool$")

# For each program that prints files: how many operands come before the files, and the options that take a value.
_SEARCH_OPTIONS = "-A -B -C -m -g -t -T -e -f --glob --type --include --exclude --exclude-dir --max-count --regexp"
_SEARCHERS = dict.fromkeys(("grep", "egrep", "fgrep", "rg", "ag", "ack", "select-string"), (1, _SEARCH_OPTIONS))
_WHOLE = dict.fromkeys(("cat", "bat", "batcat", "less", "more", "type", "get-content", "gc"), (0, ""))
_FILTERS = "tac rev pr fold fmt expand unexpand uniq envsubst strings xxd od hexdump diff colordiff sdiff diff3 comm"
_PRINTERS = {
    **_WHOLE,
    **_SEARCHERS,
    **dict.fromkeys(("head", "tail"), (0, "-n -c")),
    **dict.fromkeys(_FILTERS.split(), (0, "")),
    **dict.fromkeys(("zcat", "gzcat", "bzcat", "xzcat", "zstdcat", "lz4cat", "zless", "pygmentize"), (0, "")),
    **dict.fromkeys(("sort", "shuf", "paste", "column"), (0, "-k -t -S -T -o -d -N")),
    **dict.fromkeys(("sed", "gsed", "awk", "gawk", "perl", "jq", "yq"), (1, "-e -f -F -v --expression")),
    "nl": (0, "-b -w -s -v"),
    "cut": (0, "-c -d -f"),
    "iconv": (0, "-f -t"),
    "tr": (2, ""),
}
_UNPACKERS = frozenset({"gzip", "gunzip", "bzip2", "bunzip2", "xz", "unxz", "zstd"})
_CUTTERS = frozenset({"head", "tail", "sed", "gsed", "awk", "gawk", "perl", "select-object", "select"})
_LAUNCHERS = frozenset(
    {"sudo", "env", "time", "timeout", "nice", "command", "exec", "xargs", "find", "fd", "ssh", "docker", "podman"}
    | {"kubectl", "bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell", "cmd", "wsl", "busybox", "su", "eval"}
    | {"nohup", "doas", "adb", "hg", "svn"}
)
_MAX_NESTING = 3


@dataclass(slots=True)
class Use:
    """What one call does with files."""

    whole: list[str] = field(default_factory=list)
    ranged: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unnamed: bool = False  # It prints a file, or part of one, whose name the call does not give.
    searches: list[str] = field(default_factory=list)  # The pattern of each search over many files.
    given: list[str] = field(default_factory=list)  # What is passed to programs that may or may not print it.


def is_path(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) < 4096


def use_of(script: str) -> Use:
    use = Use(unnamed=bool(_SCRIPT_READ.search(script)))
    for pipeline in _pipelines(script, 0):
        use.changed += [path for command in pipeline for path in _changed_by(command)]
        if any(path not in ("/dev/stdout", "/dev/stderr") for path in pipeline[-1].outputs):
            continue
        is_cut = any(command.program in _CUTTERS for command in pipeline)
        for command in pipeline:
            _add_printed(command, is_cut, use)
    return use


def _pipelines(script: str, depth: int) -> Iterator[list[Command]]:
    """As `shell.pipelines`, but also those that run inside `bash -c`, `ssh`, `xargs` and the like."""
    for pipeline in shell.pipelines(script):
        for command in pipeline if depth < _MAX_NESTING else ():
            for word in command.words[1:]:
                if "$(" in word or (" " in word and command.program in _LAUNCHERS):
                    yield from _pipelines(word, depth + 1)
        yield [_launched(command) for command in pipeline]


def _launched(command: Command) -> Command:
    if command.program in _LAUNCHERS:
        for at, word in enumerate(command.words):
            if (program := shell.program_of(word)) in _PRINTERS or program in ("git", "tee"):
                fed = ("{}",) if command.program in ("xargs", "fd") else ()
                return Command(command.words[at:] + fed, command.stdin, command.outputs)
    return command


def _operands(words: Sequence[str], leading: int, valued: str) -> tuple[list[str], list[str]]:
    """A program's script or pattern, and its files."""
    scripts, operands, takes_value, option = [], [], valued.split(), ""
    for word in words:
        if option in ("-e", "--regexp", "--expression") or (option == "-f" and leading):
            scripts.append(word)
        elif not option and not word.startswith(("-", "+")):
            operands.append(word)
        option = "" if option else _awaiting_value(word, takes_value)
    return (scripts, operands) if scripts else (operands[:leading], operands[leading:])


def _awaiting_value(word: str, options: list[str]) -> str:
    """The option, if any, whose value is the next word. It may end a cluster, as in `sort -rk 2`."""
    if word in options or not word.startswith("-") or word.startswith("--"):
        return word * (word in options)
    valued = [f"-{letter}" for letter in word[1:] if f"-{letter}" in options]
    return valued[0] if valued == [f"-{word[-1]}"] else ""


def _add_printed(command: Command, is_cut: bool, use: Use) -> None:
    program, words = command.program, command.words[1:]
    if program == "git" and "grep" in words:
        program, words = "rg", words[words.index("grep") + 1 :]
    files = [command.stdin] if command.stdin and (program in _PRINTERS or program in ("", "tee", "dd")) else []
    if program == "git":
        files += _shown_by_git(words)
        is_drawn = "--graph" in words and not {"-p", "-u", "--patch"}.isdisjoint(words)
        use.unnamed |= is_drawn or any(map(_UNSIGNED_DIFF.match, words))
    elif program in _PRINTERS and not _edits_in_place(command):
        scripts, operands = _operands(words, *_PRINTERS[program])
        if program in _SEARCHERS and _names_its_hits(program, words, operands):
            use.searches += scripts
            return
        files += operands
        is_cut = is_cut or any(word.lower() in ("-totalcount", "-tail", "-head", "--line-range") for word in words)
    elif program in ("curl", "wget", "gh"):
        use.unnamed |= any(SOURCE_URL.search(word[:4096]) or "/contents/" in word for word in words if "/" in word)
    elif program in ("tar", "unzip"):
        use.unnamed |= any(map(_TO_STDOUT.fullmatch, words[:3]))
    elif program in _UNPACKERS and not {"-c", "-dc", "-cd", "--stdout"}.isdisjoint(words):
        files += _operands(words, 0, "")[1]
    elif program == "dd":
        files += [word[3:] for word in words if word.startswith("if=") and not word.startswith("if=/dev/")]
        is_cut = is_cut or any(word.startswith(("skip=", "count=")) for word in words)
    elif program == "cp" and words[-1:] == ("/dev/stdout",):
        files += _operands(words[:-1], 0, "")[1]
    elif "json.tool" in words:
        files += words[words.index("json.tool") + 1 :]
    else:
        use.given += [command.stdin, *(word for word in words if "://" not in word and not word.startswith("-"))]
    use.unnamed |= any("$" in path or "{}" in path for path in files)
    (use.ranged if is_cut else use.whole).extend(p for p in files if is_path(p) and "$" not in p and "{}" not in p)


def _names_its_hits(program: str, words: Sequence[str], files: Sequence[str]) -> bool:
    """Whether a search starts each line with a path. If not, what it prints is plain lines of a file."""
    flags = "".join(word for word in words if word.startswith("-") and not word.startswith("--"))
    if "--no-filename" in words or ("I" if program == "rg" else "h") in flags:
        return False
    if len(files) == 1:
        name = files[0].rpartition("/")[2]
        is_folder = "." not in name.strip(".") and (program in ("rg", "ag", "ack") or "r" in flags.lower())
        return is_folder or "*" in files[0] or name == "{}" or "H" in flags
    return bool(files) or program in ("rg", "ag", "ack") or "r" in flags.lower()


def _shown_by_git(words: Sequence[str]) -> list[str]:
    operands = [word for word in words if not word.startswith("-")]
    if "blame" in operands or "cat-file" in operands:
        return [operands[-1].rpartition(":")[2]]
    after = operands[operands.index("show") + 1 :] if "show" in operands else []
    return [word.rpartition(":")[2] for word in after if ":" in word]


def _edits_in_place(command: Command) -> bool:
    in_place = (re.match(r"--in-place|-[0Enpr]*i", word) for word in command.words[1:])
    return command.program in ("sed", "gsed", "perl", "yq") and any(in_place)


def _changed_by(command: Command) -> list[str]:
    paths = list(command.outputs)
    if command.program == "tee":
        paths += _operands(command.words[1:], 0, "")[1]
    elif _edits_in_place(command):
        paths += _operands([word for word in command.words[1:] if word], *_PRINTERS[command.program])[1]
    return [path for path in paths if is_path(path) and not path.startswith("/dev/")]
