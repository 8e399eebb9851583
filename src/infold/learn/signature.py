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
_LINES = re.compile(r"(\d+)(?:,(\d+|\$))?p;?")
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
    hidden = script if "<<" in script else " ".join(re.findall(r"(?<!\S)[A-Za-z_]\w*=\S*", script))
    return Signature("; ".join(pipelines) or script.strip(), hidden)


def of_tool(name: str, arguments: Mapping[str, Any]) -> Signature:
    kept = [
        _IN_TEXT.sub("", value) if isinstance(value, str) else f"{key}={json.dumps(value, sort_keys=True)}"
        for key, value in sorted(arguments.items())
        if value is not None and not _is_paging(key, value) and not _INCIDENTAL_KEY.fullmatch(key)
    ]
    return Signature(joined([name, *kept]))


def commands(script: str) -> list[Words]:
    """The words of each command that does the work: the first of its pipeline, and not a `cd` or an `echo`."""
    firsts = (pipeline[0] for pipeline in shell.pipelines(script))
    return [command.words for command in firsts if command.words and command.program not in _SCENERY]


def head(words: Sequence[str]) -> str:
    """A command's program and subcommands: `go test`, `gh run view`."""
    while len(words) > 1 and shell.program_of(words[0]) in _LAUNCHERS:
        words = list(dropwhile(lambda word: re.match(r"[-\d]|\w+=", word), words[1:])) or words[:1]
    program, rest = shell.program_of(words[0]), words[3:] if words[1:2] == ("-C",) else words[1:]
    if rest and rest[0] == "-m" and program.startswith("python"):
        return " ".join([program, *rest[:2]])
    if rest and re.fullmatch(r"python[\d.]*|node|ruby|(?:ba)?sh", program) and re.search(r"\.\w+$", rest[0]):
        return f"{program} {shell.program_of(rest[0])}"
    names = [program]
    for word in rest[: _DEPTH.get(program, 0)]:
        if not _SUBCOMMAND.fullmatch(word):
            break
        names.append(word)
    return " ".join(names)


def window(script: str | None, arguments: Mapping[str, Any]) -> range | None:
    """The lines or the page that a call asks for, where it names them."""
    if script and (found := re.search(r"\bsed -n ['\"]?(\d{1,9}),(\d{1,9})p", script)):
        return range(int(found[1]), int(found[2]) + 1)
    match arguments.get("view_range"):
        case [int(first), int(last)]:
            return range(first, last + 1 if last > 0 else sys.maxsize)
    numbers = {key: value for key, value in arguments.items() if isinstance(value, int)}
    options = re.findall(r"[-?&](offset|limit|page)[= ](\d{1,9})", script or "")
    numbers |= {key: int(value) for key, value in options}
    if "page" in numbers:
        return range(numbers["page"], numbers["page"] + 1)
    if "limit" in numbers:
        return range(numbers.get("offset", 0), numbers.get("offset", 0) + numbers["limit"])
    return range(numbers.get("start_line", 0), numbers["end_line"] + 1) if "end_line" in numbers else None


def apart(one: range | None, other: range | None) -> bool:
    return one is not None and other is not None and (one.stop <= other.start or other.stop <= one.start)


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
        only_cuts = command.program in (*_PAGERS, "sed", "awk", "cat", "select-object") and len(words) == 1
        if not (at and only_cuts):
            yield joined(words) + "".join(f" > {path}" for path in command.outputs if path not in ("2", "/dev/null"))


def _without_limits(command: shell.Command) -> Iterator[str]:
    program, words = command.program, list(command.words)
    short = "mABC" if program in _SEARCHERS else "nc" if program in _PAGERS else "L" if program == "gh" else "n"
    counts_bare = program in _PAGERS or "log" in words or "reflog" in words
    while words:
        word = words.pop(0)
        name, _, value = word.partition("=")
        if _OPTION.fullmatch(name) or (len(word) == 2 and word[0] == "-" and word[1] in short):
            if _NUMBER.fullmatch(value) or (not value and words and _NUMBER.fullmatch(words[0]) and words.pop(0)):
                continue
        elif re.fullmatch(rf"-[{short}]{'?' * counts_bare}\+?\d+", word):
            continue
        if program == "sed" and (word == "-n" or _LINES.fullmatch(word)):
            continue
        if not (program == "awk" and re.fullmatch(r"(?:NR|[\d<>=&, ])+", word)):
            yield _IN_TEXT.sub("", word)
