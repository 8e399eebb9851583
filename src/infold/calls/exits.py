"""How a command ended, as its client reports it. This is the one place that reads an exit status.

Only the client's own words count: its header, its trailer, or the JSON object that it returns. A log or a source file
that mentions "exit code 1" says nothing about the call that printed it.
"""

import json
import re
from dataclasses import dataclass

from infold.calls import wrappers

_STATUS_LINE = re.compile(
    r"""^(?: (?:Error:[ ])?Exit[ ][Cc]ode:?[ ]                     # Claude Code, Gemini CLI, Codex's older shell
           | (?:Process|Command)[ ]exited[ ]with[ ]code[ ]         # Codex, pi
           | \[(?:The[ ]command|Command)[ ]\w+[ ]with[ ]exit[ ]code[ ]  # OpenHands
           | <(?:exit_code|returncode)>                            # Claude Code's background tasks, mini-swe-agent
           | <shellId:[ ]\S+[ ]completed[ ]with[ ]exit[ ]code[ ]     # Copilot CLI
           | Command[ ]failed[ ]with[ ]exit[ ]code:[ ]             # Kimi Code
        )(-?\d{1,10})\b""",
    re.VERBOSE | re.MULTILINE,
)
_SCRIPT_FAILED = re.compile(r"^Script failed\b", re.MULTILINE)
_OUTPUT_STARTS = re.compile(r"^(?:Output|Stdout):", re.MULTILINE)
_CODE_FIELDS = ("exit_code", "exitCode", "returncode")
_OUTPUT_FIELDS = ("output", "stdout")


@dataclass(frozen=True, slots=True)
class Ending:
    """A result, parted into what the command printed and how it ended."""

    output: str
    code: int | None  # None: the client does not say, or the command is still running.

    @property
    def failed(self) -> bool:
        return self.code not in (None, 0)


def ending(result: str) -> Ending:
    parts = wrappers.split(result)
    output = "".join(part.text for part in parts if not part.is_wrapper)
    inner = _from_json(output)

    code = _in_header(wrappers.header_of(result))
    if code is None:
        code = _in_trailer(parts)
    if inner is None:
        return Ending(output, code)
    if code:  # The command that printed the object failed, whatever the object says.
        return Ending(inner.output, code)
    return inner


def exit_code(result: str) -> int | None:
    """The code that the client reports, if it reports one. A Codex script that threw counts as 1."""
    return ending(result).code


def failed(result: str, is_error: bool = False) -> bool:
    """`is_error` is the API's own flag, which only Anthropic's has."""
    return is_error or ending(result).failed


def _in_header(header: str) -> int | None:
    """The last status before the output starts, since a header may first echo a command that holds such a line."""
    starts = list(_OUTPUT_STARTS.finditer(header))
    if starts:
        header = header[: starts[-1].start()]
    if _SCRIPT_FAILED.search(header):
        return 1
    return _last_code(header)


def _in_trailer(parts: list[wrappers.Part]) -> int | None:
    if not parts or not parts[-1].is_wrapper:
        return None
    closing_lines = wrappers.without_reminders(parts[-1].text)
    return _last_code(closing_lines)


def _last_code(text: str) -> int | None:
    codes = _STATUS_LINE.findall(text)
    return int(codes[-1]) if codes else None


def _from_json(text: str) -> Ending | None:
    """Codex and several frameworks return the output and the code as fields of one object."""
    if not text.lstrip().startswith("{") or not any(f'"{name}"' in text for name in _OUTPUT_FIELDS):
        return None
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if isinstance(fields.get("metadata"), dict):
        fields = fields["metadata"] | fields

    outputs = [fields[name] for name in _OUTPUT_FIELDS if isinstance(fields.get(name), str)]
    codes = [fields[name] for name in _CODE_FIELDS if type(fields.get(name)) is int]
    is_running = "session_id" in fields
    if not outputs or not (codes or is_running):
        return None
    if isinstance(fields.get("stderr"), str):
        outputs.append(fields["stderr"])
    return Ending("".join(outputs), codes[0] if codes else None)
