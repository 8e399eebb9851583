"""Tells what a client puts around and inside a tool's output from the output itself.

A wrapper is a header, a trailer, a reminder, or a notice that the client cut something out. Folders never see one.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

Span = tuple[int, int]

_HEADER = re.compile(
    r"""(?:
      # Codex: facts about the run, one to a line. Claude Code's "Exit code" is of the same form.
      (?:Chunk[ ]ID|Wall[ ]time|Original[ ]token[ ]count|Total[ ]output[ ]lines)[: ].{0,80}\n
    | (?:Error:[ ])?Exit[ ]code[: ].{0,80}(?:\n|\Z)
    | (?:Process[ ](?:exited|running)|Script[ ](?:completed|running|failed|terminated)).{0,80}\n
    | Warning:[ ]truncated[ ]output.{0,80}\nTotal[ ]output[ ]lines:[ ]\d+\n\n?
      # The label before the output.
    | (?:Output|OBSERVATION|Initial[ ]output):[ ]?\r?\n? | Stdout:[ ] | Process[ ]started[ ]with[ ]PID.{0,80}\n
      # Codex and Gemini CLI echo the command, which may have many lines.
    | \ACommand:[ ](?s:.{0,8000}?)\n(?:Directory|Chunk[ ]ID):[ ].*\n
      # Opening tags, and tags that hold one fact.
    | <(?:untrusted_context|persisted-output|stdout|content|file|output|tool_use_error)>\n?
    | <(?:path|type|status|exit_code|returncode|retrieval_status|task_id|task_type)>.{0,999}\n\n?
      # The titles of reads and searches.
    | (?:The[ ]file[ ].{0,999})?Here's[ ]the[ ]result[ ]of[ ]running.*\n
    | \[File:[ ].*\n
    | Found[ ]\d+[ ](?:files?|match).*\n
    | \AContent[ ]of[ ]\S.{0,999}:\n
      # Kimi Code's word for a failure.
    | <system>ERROR:.{0,80}</system>\n
    ){0,16}""",
    re.VERBOSE,
)
_TRAILER_LINE = re.compile(
    r"""
      # Gemini CLI.
      (?:Exit[ ]Code|Signal|Background[ ]PIDs|Process[ ]Group[ ]PGID):[ ] | (?:Error|Stderr):[ ]\((?:none|empty)\)
      # Closing tags.
    | </(?:untrusted_context|persisted-output|stdout|content|file|output|tool_use_error)> | <timestamp>
      # How a command ended, and the state of its shell.
    | Command[ ](?:exited[ ]with[ ]code|timed[ ]out|aborted) | Shell[ ]cwd[ ]was[ ]reset | SESSION_ID= | bash-\$
      # Remarks in brackets, from OpenCode, SWE-agent, OpenHands and pi.
    | \((?:Open[ ]file|Current[ ]directory|End[ ]of[ ]file|Showing[ ]lines|Results[ ]are[ ]truncated|File[ ]has[ ]more)
    | \[(?:The[ ]command|Command[ ]finished|Current[ ]working|Python[ ]interpreter|Showing[ ](?:lines|results))
      # Copilot CLI's state of a shell, and Kimi Code's remarks.
    | <shellId:[ ] | Command[ ]failed[ ]with[ ]exit[ ]code: | <system>\d+[ ]lines?[ ]read
      # Goose's word of a cut, and Crush's working folder.
    | \[Output[ ]exceeded[ ] | <cwd>
      # Advice to the model.
    | (?:NOTE|REMINDER):[ ] | Review[ ]the[ ]changes[ ]and""",
    re.VERBOSE,
)
_MAX_TRAILER_LINES = 16

_CUT_WORDS = ("truncated", "omitted")
_CUT_COUNT = re.compile(r"(?:…|\.\.\.) ?\[?\(?\d[\d,]* (?:tokens|char\w*|lines|bytes) (?:truncated|omitted)")
_CUT_NOTICE = re.compile(_CUT_COUNT.pattern + r"|\[\.\.\. [\w ]{,40}")
_MAX_CUT_LINE = 600  # A longer line that was cut is mostly content, which a folder may still want to shorten.

_REMINDER = re.compile(r"<(system[-_]reminder|bash_metadata|environment_details)>")

_ENVELOPE = re.compile(
    r"""(?P<before> \{ (?:"\w{1,40}":[ ]?(?:[\w.+-]{1,40}|"\w{0,40}"),[ ]?){0,8} "output":[ ]? )
        (?P<string> "(?:[^"\\\n]++|\\.)*+" )
        (?P<after> .{1,200}\s{0,9} )""",
    re.VERBOSE,
)
_FEWEST_ESCAPED_LINES = 8


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a result. Joined, the parts give the whole."""

    text: str
    first_line: int  # In the original. Zero once the text is a view, whose lines are no longer the original's.
    is_wrapper: bool = False


def split(original: str) -> list[Part]:
    parts = []
    position = 0
    line = 1
    for start, stop in sorted(_wrapper_spans(original)):
        # First the output that precedes this wrapper, then the wrapper. Either may be empty.
        for end, is_wrapper in ((start, False), (stop, True)):
            if end > position:
                parts.append(Part(original[position:end], line, is_wrapper))
                line += original.count("\n", position, end)
                position = end
    return parts


def header_of(original: str) -> str:
    header = _HEADER.match(original)
    return header[0] if header else ""


def tells_of_cut(original: str) -> bool:
    """Whether the client says that it left out a part of the output."""
    return any(word in original for word in _CUT_WORDS) and _CUT_COUNT.search(original) is not None


def without_reminders(text: str) -> str:
    kept = []
    position = 0
    for start, stop in _reminders(text):
        kept.append(text[position:start])
        position = stop
    return "".join(kept) + text[position:]


def opened(text: str) -> tuple[str, str, str] | None:
    """Codex may return a command's output as a string in a JSON object: what precedes it, it, and what follows."""
    envelope = _ENVELOPE.fullmatch(text)
    if envelope is None or envelope["string"].count("\\n") < _FEWEST_ESCAPED_LINES:
        return None
    try:
        output = json.loads(envelope["string"])
    except ValueError:  # The client cut it in the middle of an escape.
        return None
    return envelope["before"], output, "\n" + envelope["after"]


def _wrapper_spans(text: str) -> Iterator[Span]:
    """The last span always ends where the text does, even if it is empty."""
    yield 0, len(header_of(text))
    yield from _cut_notices(text)
    position = 0
    for start, stop in _reminders(text):
        yield _trailer_start(text, position, start), stop
        position = stop
    yield _trailer_start(text, position, len(text)), len(text)


def _reminders(text: str) -> Iterator[Span]:
    """A tag counts only at either end of a line. Elsewhere it is quoted by a file."""
    position = 0
    while opener := _REMINDER.search(text, position):
        position = opener.end()
        starts_line = opener.start() == 0 or text[opener.start() - 1] == "\n"
        ends_line = text.startswith("\n", position)
        if starts_line or ends_line:
            closer = text.find(f"</{opener[1]}>", position)
            position = len(text) if closer < 0 else _line_end(text, closer)
            yield opener.start(), position


def _cut_notices(text: str) -> Iterator[Span]:
    for word in _CUT_WORDS:
        found = text.find(word)
        while found >= 0:
            start = text.rfind("\n", 0, found) + 1
            stop = _line_end(text, found)
            if stop - start <= _MAX_CUT_LINE and _CUT_NOTICE.search(text, start, stop):
                yield start, stop
            found = text.find(word, stop)


def _trailer_start(text: str, floor: int, end: int) -> int:
    """Walks back from `end`, no further than `floor`, over the client's closing lines and blank lines among them."""
    trailer_start = end
    for _ in range(_MAX_TRAILER_LINES):
        previous_feed = text.rfind("\n", floor, max(floor, end - 1))
        start = max(floor, previous_feed + 1)
        if _TRAILER_LINE.match(text, start, end):
            trailer_start = start
        elif start == floor or text[start:end].strip():
            break
        end = start
    return trailer_start


def _line_end(text: str, position: int) -> int:
    feed = text.find("\n", position)
    return len(text) if feed < 0 else feed + 1
