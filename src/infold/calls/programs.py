"""What the common programs do with their arguments: which print files, and which words name those files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from infold.calls.shell import Command


@dataclass(frozen=True, slots=True)
class Syntax:
    """How a program that prints files is given them."""

    leading: int = 0  # Operands that come before the files: a pattern or a script.
    valued: str = ""  # The options that take a value.


@dataclass(frozen=True, slots=True)
class Operands:
    scripts: list[str]  # Patterns, or programs for sed and its like.
    files: list[str]


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SEARCHERS = _names("grep egrep fgrep rg ag ack select-string")
COMPARERS = _names("diff colordiff sdiff diff3 comm")
UNPACKERS = _names("gzip gunzip bzip2 bunzip2 xz unxz zstd")
CUTTERS = _names("head tail sed gsed awk gawk perl select-object select")
LAUNCHERS = _names(
    "sudo doas su env time timeout nice nohup command exec eval xargs find fd ssh docker podman kubectl adb hg svn "
    "bash sh zsh dash fish pwsh powershell cmd wsl busybox"
)
_RECURSIVE_SEARCHERS = _names("rg ag ack")
_EDITORS = _names("sed gsed perl yq")
_PLAIN_PRINTERS = _names(
    "cat bat batcat less more type get-content gc pygmentize zcat gzcat bzcat xzcat zstdcat lz4cat zless "
    "tac rev pr fold fmt expand unexpand uniq envsubst strings xxd od hexdump"
)
_SEARCH_OPTIONS = "-A -B -C -m -g -t -T -e -f --glob --type --include --exclude --exclude-dir --max-count --regexp"

PRINTERS: dict[str, Syntax] = {
    **dict.fromkeys(_PLAIN_PRINTERS | COMPARERS, Syntax()),
    **dict.fromkeys(SEARCHERS, Syntax(1, _SEARCH_OPTIONS)),
    **dict.fromkeys(_names("head tail"), Syntax(0, "-n -c")),
    **dict.fromkeys(_names("sort shuf paste column"), Syntax(0, "-k -t -S -T -o -d -N")),
    **dict.fromkeys(_names("sed gsed awk gawk perl jq yq"), Syntax(1, "-e -f -F -v --expression")),
    "nl": Syntax(0, "-b -w -s -v"),
    "cut": Syntax(0, "-c -d -f"),
    "iconv": Syntax(0, "-f -t"),
    "tr": Syntax(2),
}

_IN_PLACE = re.compile(r"--in-place|-[0Enpr]*i")
_SCRIPT_OPTIONS = ("-e", "--regexp", "--expression")
_MATCHES_ANY_LINE = ("", "^", "$", ".", ".*", "^.*$")


def operands(words: Sequence[str], syntax: Syntax | None = None) -> Operands:
    """`words` are those after the program's name."""
    syntax = syntax or Syntax()
    valued = syntax.valued.split()
    scripts, plain = [], []
    option = ""  # The one whose value this word is.
    for word in words:
        if option in _SCRIPT_OPTIONS or (option == "-f" and syntax.leading):
            scripts.append(word)
        elif not option and not word.startswith(("-", "+")):
            plain.append(word)
        option = "" if option else _awaiting_value(word, valued)
    if scripts:
        return Operands(scripts, plain)
    return Operands(plain[: syntax.leading], plain[syntax.leading :])


def edits_in_place(command: Command) -> bool:
    return command.program in _EDITORS and any(_IN_PLACE.match(word) for word in command.words[1:])


def names_its_hits(program: str, words: Sequence[str], files: Sequence[str]) -> bool:
    """Whether a search starts each line with a path. If not, what it prints is plain lines of a file."""
    flags = _short_flags(words)
    no_names_flag = "I" if program == "rg" else "h"
    if "--no-filename" in words or no_names_flag in flags:
        return False
    is_recursive = program in _RECURSIVE_SEARCHERS or "r" in flags.lower()
    if len(files) != 1:
        return bool(files) or is_recursive
    name = files[0].rpartition("/")[2]
    is_folder = is_recursive and "." not in name.strip(".")
    return is_folder or "*" in files[0] or name == "{}" or "H" in flags


def picks_lines(command: Command) -> bool:
    """Whether it is a search for something, or a comparison. `grep -v` and `grep ""` are ways to read a file."""
    if command.program in COMPARERS:
        return True
    if command.program not in SEARCHERS:
        return False
    words = command.words[1:]
    if "v" in _short_flags(words) or "--invert-match" in words:
        return False
    patterns = operands(words, PRINTERS[command.program]).scripts
    return not any(pattern in _MATCHES_ANY_LINE for pattern in patterns)


def _short_flags(words: Sequence[str]) -> str:
    return "".join(word for word in words if _is_short_option(word))


def _is_short_option(word: str) -> bool:
    return word.startswith("-") and not word.startswith("--")


def _awaiting_value(word: str, options: list[str]) -> str:
    """The option, if any, whose value is the next word. It may end a cluster, as in `sort -rk 2`."""
    if word in options:
        return word
    if not _is_short_option(word):
        return ""
    valued = [f"-{letter}" for letter in word[1:] if f"-{letter}" in options]
    return valued[0] if valued == [f"-{word[-1]}"] else ""
