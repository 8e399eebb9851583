"""What a call asks for, without how much of it: `rg x | head -50` and `rg x | head -200` have one signature."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from infold.calls import shell
from infold.learn.quoting import joined

Words = tuple[str, ...]  # One command, without its quotes.

LOOKS = frozenset({"which", "ls", "cat", "pwd", "grep", "rg", "head", "find", "git status", "git log", "git diff"})
PRINTERS = ("cat", "sed", "head", "tail", "nl")

_LAUNCHERS = frozenset({"env", "time", "timeout", "nice", "nohup"})
_PAGERS = frozenset({"head", "tail", "less", "more"})
_CUTTERS = _PAGERS | {"sed", "awk", "cat", "select-object"}
_SEARCHERS = frozenset({"grep", "egrep", "rg", "ag", "ack"})
_SCENERY = frozenset(
    "cd echo print printf sleep start-sleep set true for done fi [[ [ test break continue exit read }".split()  # noqa: SIM905
)
_PAGING_NAMES = (
    r"(?:head[-_])?limit|offset|skip|page|(?:per|page)[-_]?(?:page|size)|max[-_]?(?:count|results|items|lines|length)"
)
_OPTION = re.compile(rf"(?i)--(?:{_PAGING_NAMES}|tail|lines|bytes|first|last|top)|-(?:totalcount|tail|first|last|skip)")
_IN_TEXT = re.compile(rf"(?i)[?&](?:{_PAGING_NAMES})=\d+|\s(?:limit|offset)\s+\d+(?:, ?\d+)?")
_PAGING_KEY = re.compile(
    rf"(?i){_PAGING_NAMES}|(?:start|end)(?:[-_]?(?:line|index))?|line_?(?:start|end)|(?:view_)?range|lines|length|head"
    r"|tail|top_k|num_results|-[ABCn]|context"
)
_AMOUNT = re.compile(r"\d*|\d{1,9}[-:,]\d{1,9}")
_CURSOR_KEY = re.compile(r"(?i)cursor|page_?token")
_INCIDENTAL_KEY = re.compile(r"description|explanation|justification|thought|.*timeout.*|yield_time_ms|max_.*tokens")
_SED_LINES = re.compile(r"\d+(?:,(?:\d+|\$))?p;?")
_AWK_LINES = re.compile(r"(?:NR|[\d<>=&, ])+")
_ASSIGNMENT = re.compile(r"(?<!\S)[A-Za-z_]\w*=\S*")
_LAUNCHER_ARGUMENT = re.compile(r"[-\d]|\w+=")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|(?:ba)?sh")
_NUMBER = re.compile(r"[+-]?\d+[kKM]?")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{1,20}")
# How many words after these programs still say what is being run.
_DEPTH = {
    **dict.fromkeys(("git", "go", "cargo", "docker", "make", "pip", "brew", "dotnet", "flatpak", "terraform"), 1),
    **dict.fromkeys(("gh", "npm", "pnpm", "yarn", "uv", "mise", "poetry", "kubectl", "aws", "npx", "bundle"), 2),
}


@dataclass(frozen=True, slots=True)
class Signature:
    text: str
    hidden: str = ""  # What else sets it apart, such as the body of a here-document.


def of_command(script: str) -> Signature:
    pipelines = [" | ".join(_unpaged(pipeline)) for pipeline in shell.pipelines(script) if not _is_aside(pipeline)]
    text = "; ".join(pipelines) or script.strip()
    if "<<" in script:
        return Signature(text, hidden=script)
    return Signature(text, hidden=" ".join(_ASSIGNMENT.findall(script)))


def of_tool(name: str, arguments: Mapping[str, Any]) -> Signature:
    words = [name]
    for key, value in sorted(arguments.items()):
        if value is None or _is_paging(key, value) or _INCIDENTAL_KEY.fullmatch(key):
            continue
        if isinstance(value, str):
            words.append(_IN_TEXT.sub("", value))
        else:
            words.append(f"{key}={json.dumps(value, sort_keys=True)}")
    return Signature(joined(words))


def commands(script: str) -> list[Words]:
    """The words of each command that does the work: the first of its pipeline, and not a `cd` or an `echo`."""
    firsts = (pipeline[0] for pipeline in shell.pipelines(script))
    return [command.words for command in firsts if command.words and command.program not in _SCENERY]


def head(words: Sequence[str]) -> str:
    """A command's program and subcommands: `go test`, `gh run view`."""
    while len(words) > 1 and shell.program_of(words[0]) in _LAUNCHERS:
        launched = list(dropwhile(_LAUNCHER_ARGUMENT.match, words[1:]))
        words = launched or words[:1]
    program = shell.program_of(words[0])
    rest = list(words[1:])
    if rest[:1] == ["-C"]:  # The folder to run in.
        rest = rest[2:]
    if rest[:1] == ["-m"] and program.startswith("python"):
        return " ".join([program, *rest[:2]])
    if rest and _INTERPRETER.fullmatch(program) and re.search(r"\.\w+$", rest[0]):
        return f"{program} {shell.program_of(rest[0])}"
    names = [program]
    for word in rest[: _DEPTH.get(program, 0)]:
        if not _SUBCOMMAND.fullmatch(word):
            break
        names.append(word)
    return " ".join(names)


def window(script: str | None, arguments: Mapping[str, Any]) -> range | None:
    """The lines or the page that a call asks for, where it names them."""
    sed = re.search(r"\bsed -n ['\"]?(\d{1,9}),(\d{1,9})p", script or "")
    if sed:
        return range(int(sed[1]), int(sed[2]) + 1)
    match arguments.get("view_range"):
        case [int(first), int(last)]:
            return range(first, last + 1 if last > 0 else sys.maxsize)
    numbers = {key: value for key, value in arguments.items() if isinstance(value, int)}
    options = re.findall(r"[-?&](offset|limit|page)[= ](\d{1,9})", script or "")
    numbers |= {key: int(value) for key, value in options}
    if "page" in numbers:
        return range(numbers["page"], numbers["page"] + 1)
    if "limit" in numbers:
        offset = numbers.get("offset", 0)
        return range(offset, offset + numbers["limit"])
    if "end_line" in numbers:
        return range(numbers.get("start_line", 0), numbers["end_line"] + 1)
    return None


def apart(one: range | None, other: range | None) -> bool:
    if one is None or other is None:
        return False
    return one.stop <= other.start or other.stop <= one.start


def _is_paging(key: str, value: Any) -> bool:
    """With a date, a title or a branch for its value, `start`, `page` or `head` says what is asked for."""
    is_amount = not isinstance(value, str) or _AMOUNT.fullmatch(value)
    return bool(_CURSOR_KEY.fullmatch(key) or (is_amount and _PAGING_KEY.fullmatch(key)))


def _is_aside(pipeline: list[shell.Command]) -> bool:
    command = pipeline[0]
    is_quiet = command.program in ("echo", "sleep", "start-sleep", "true") and not command.outputs
    return len(pipeline) == 1 and (is_quiet or command.words == ("cd", "."))


def _unpaged(pipeline: list[shell.Command]) -> Iterator[str]:
    for at, command in enumerate(pipeline):
        words = list(_without_limits(command))
        only_cuts = at > 0 and command.program in _CUTTERS and len(words) == 1
        if only_cuts:
            continue
        files = [path for path in command.outputs if path not in ("2", "/dev/null")]
        yield " > ".join([joined(words), *files])


def _without_limits(command: shell.Command) -> Iterator[str]:
    letters = _limit_letters(command.program)
    words = list(command.words)
    while words:
        word = words.pop(0)
        name, _, value = word.partition("=")
        takes_amount = _OPTION.fullmatch(name) or re.fullmatch(rf"-[{letters}]", word)
        if takes_amount and _NUMBER.fullmatch(value):
            continue
        if takes_amount and not value and words and _NUMBER.fullmatch(words[0]):
            words.pop(0)
        elif not _is_limit(word, command):
            yield _IN_TEXT.sub("", word)


def _limit_letters(program: str) -> str:
    """The short options by which it is told how much to print."""
    if program in _SEARCHERS:
        return "mABC"
    if program in _PAGERS:
        return "nc"
    return "L" if program == "gh" else "n"


def _is_limit(word: str, command: shell.Command) -> bool:
    """Whether one word says how much to print, as `-n5`, `-5` and `1,5p` do."""
    program = command.program
    if re.fullmatch(rf"-[{_limit_letters(program)}]\+?\d+", word):
        return True
    if re.fullmatch(r"-\+?\d+", word):
        return program in _PAGERS or "log" in command.words or "reflog" in command.words
    if program == "sed":
        return word == "-n" or bool(_SED_LINES.fullmatch(word))
    return program == "awk" and bool(_AWK_LINES.fullmatch(word))
