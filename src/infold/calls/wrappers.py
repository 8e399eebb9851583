"""What a client puts around and inside a tool's output. Exit codes, notices and reminders are never folded."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a result. Joined, the parts give the whole."""

    text: str
    first_line: int  # In the original. Zero once the text is a view, whose lines are no longer the original's.
    is_wrapper: bool = False


_HEADER = re.compile(
    r"""(?: (?:Chunk[ ]ID|Wall[ ]time|Original[ ]token[ ]count|Total[ ]output[ ]lines|Exit[ ]code)[: ].{0,80}\n
    | (?:Process[ ](?:exited|running)|Script[ ](?:completed|running|failed|terminated)).{0,80}\n
    | (?:Output|OBSERVATION|Initial[ ]output):[ ]?\r?\n? | Stdout:[ ] | Process[ ]started[ ]with[ ]PID.{0,80}\n
    | \ACommand:[ ](?s:.{0,8000}?)\n(?:Directory|Chunk[ ]ID):[ ].*\n
    | <(?:untrusted_context|persisted-output|stdout|content|file|output|tool_use_error)>\n?
    | <(?:path|type|status|exit_code|returncode|retrieval_status|task_id|task_type)>.{0,999}\n\n?
    | Warning:[ ]truncated[ ]output.{0,80}\nTotal[ ]output[ ]lines:[ ]\d+\n\n?
    | (?:The[ ]file[ ].{0,999})?Here's[ ]the[ ]result[ ]of[ ]running.*\n | \[File:[ ].*\n
    | Found[ ]\d+[ ](?:files?|match).*\n
    ){0,16}""",
    re.VERBOSE,
)
_TRAILER_LINE = re.compile(
    r"""(?:Exit[ ]Code|Signal|Background[ ]PIDs|Process[ ]Group[ ]PGID):[ ] | (?:Error|Stderr):[ ]\((?:none|empty)\)
    | </(?:untrusted_context|persisted-output|stdout|content|file|output|tool_use_error)> | <timestamp>
    | Command[ ](?:exited[ ]with[ ]code|timed[ ]out|aborted) | Shell[ ]cwd[ ]was[ ]reset | SESSION_ID= | bash-\$
    | \((?:Open[ ]file|Current[ ]directory|End[ ]of[ ]file|Showing[ ]lines|Results[ ]are[ ]truncated|File[ ]has[ ]more)
    | \[(?:The[ ]command|Command[ ]finished|Current[ ]working|Python[ ]interpreter|Showing[ ](?:lines|results))
    | (?:NOTE|REMINDER):[ ] | Review[ ]the[ ]changes[ ]and""",
    re.VERBOSE,
)
_CUT = re.compile(
    r"(?:…|\.\.\.) ?\[?\(?\d[\d,]* (?:tokens|char\w*|lines|bytes) (?:truncated|omitted)|\[\.\.\. [\w ]{,40}"
)
_CUT_WORDS = ("truncated", "omitted")
_REMINDER = re.compile(r"<(system[-_]reminder|bash_metadata|environment_details)>")
_ENVELOPE = re.compile(
    r"""(\{(?:"\w{1,40}": ?(?:[\w.+-]{1,40}|"\w{0,40}"), ?){0,8}"output": ?)("(?:[^"\\\n]++|\\.)*+")(.{1,200}\s{0,9})"""
)
_MAX_TRAILER_LINES = 16
_MAX_CUT_LINE = 600  # A longer line that was cut is mostly content, which a folder may still want to shorten.


def split(original: str) -> list[Part]:
    parts, at, line = [], 0, 1
    for start, stop in sorted(_spans(original)):
        for end, is_wrapper in ((start, False), (stop, True)):
            if end > at:
                parts.append(Part(original[at:end], line, is_wrapper))
                line += original.count("\n", at, end)
                at = end
    return parts


def opened(text: str) -> tuple[str, str, str] | None:
    """Codex may return a command's output as a string in a JSON object: what precedes it, it, and what follows."""
    if not (found := _ENVELOPE.fullmatch(text)) or found[2].count("\\n") < 8:
        return None
    try:
        return found[1], json.loads(found[2]), "\n" + found[3]
    except ValueError:  # The client cut it in the middle of an escape.
        return None


def _spans(text: str) -> Iterator[tuple[int, int]]:
    yield 0, header.end() if (header := _HEADER.match(text)) else 0
    yield from _cuts(text)
    end = 0
    for start, stop in _reminders(text):
        yield _trailer(text, end, start), stop
        end = stop
    yield _trailer(text, end, len(text)), len(text)


def _reminders(text: str) -> Iterator[tuple[int, int]]:
    at = 0
    while opener := _REMINDER.search(text, at):
        at = opener.end()
        if text[opener.start() - 1 : opener.start()] in ("", "\n") or text.startswith("\n", at):
            closer = text.find(f"</{opener[1]}>", at)
            at = len(text) if closer < 0 else _line_end(text, closer)
            yield opener.start(), at


def _cuts(text: str) -> Iterator[tuple[int, int]]:
    for word in _CUT_WORDS:
        at = 0
        while (found := text.find(word, at)) >= 0:
            start, at = text.rfind("\n", 0, found) + 1, _line_end(text, found)
            if at - start <= _MAX_CUT_LINE and _CUT.search(text, start, at):
                yield start, at


def _trailer(text: str, floor: int, end: int) -> int:
    """Where the client's closing lines start, among those that end at `end`."""
    found = end
    for _ in range(_MAX_TRAILER_LINES):
        start = max(floor, text.rfind("\n", floor, max(floor, end - 1)) + 1)
        if _TRAILER_LINE.match(text, start, end):
            found = start
        elif start == floor or text[start:end].strip():
            break
        end = start
    return found


def _line_end(text: str, at: int) -> int:
    return text.find("\n", at) + 1 or len(text)
