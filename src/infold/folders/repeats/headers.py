"""Shortens what a client repeats around each result.

A fact goes only if the call or the output states it too, or if it is a field that says "none". Reminders always stay:
a client repeats those on purpose. Each rule is tied to its client's tool, so a file that quotes a header stays exact.
"""

import json
import math
import re
import shlex
from typing import Any

from infold.calls import reads
from infold.wire.model import Call

NAME = "wrappers"

_CODEX_TOOLS = frozenset({"exec_command", "write_stdin", "exec", "wait", "shell", "local_shell", "apply_patch"})
_CODEX_COMMAND = re.compile(
    r"""(?:Command:[ ](?P<command>(?s:.{0,8000}?))\n)?
    Chunk[ ]ID:[ ](?P<chunk>\w{1,40})\n
    Wall[ ]time:[ ](?P<seconds>\d+\.\d+)[ ]seconds\n
    (?:Process[ ]exited[ ]with[ ]code[ ](?P<code>-?\d+) | (?P<running>Process[ ]running[ ]with[ ]session[ ]ID[ ]\d+))\n
    (?:Original[ ]token[ ]count:[ ](?P<tokens>\d{1,12})\n)?
    Output:\n""",
    re.VERBOSE,
)
_CODEX_SCRIPT = re.compile(r"(?P<state>Script \w[\w ]{0,60})\nWall time (?P<seconds>\d+\.\d+) seconds\nOutput:\n")
_CODEX_SHELL = re.compile(r"Exit code: (?P<code>-?\d+)\nWall time: (?P<seconds>[\d.]+) seconds\nOutput:\n")
_BYTES_PER_TOKEN = 4  # Codex's own estimate.

_GEMINI_TOOL = "run_shell_command"
_GEMINI_TRAILER = re.compile(
    r"\nError: \(none\)(?P<code>\nExit Code: -?\d+)\nSignal: (?:0|\(none\))\nBackground PIDs: \(none\)"
    r"(?P<group>\nProcess Group PGID: \S+)\Z"
)
_CLAUDE_CODE_TOOLS = ("Edit", "MultiEdit", "Write")


def shortened(view: str, original: str, call: Call) -> str:
    """`view` is the original, or a view of it in which the wrappers are still whole."""
    if _is_codex(call):
        return _of_codex(view, original, call)
    if call.name == _GEMINI_TOOL:
        return _of_gemini(view, call)
    if call.name in _CLAUDE_CODE_TOOLS:
        return _of_claude_code(view, call)
    return view


def unwrapped(original: str, call: Call) -> str | None:
    """A result that Codex returned as a JSON object, as a header and plain lines. Escapes cost a tenth more tokens."""
    if not original.startswith(('{"chunk_id":', '{"output":')) or not _is_codex(call):
        return None
    try:
        fields = json.loads(original)
    except (ValueError, RecursionError):
        return None
    output = fields.pop("output", None)
    header = _header_from(fields, output) if isinstance(output, str) else None
    return None if header is None else header + output


def _is_codex(call: Call) -> bool:
    return call.name.rpartition(".")[2] in _CODEX_TOOLS or call.name == "shell_command"


def _header_from(fields: dict[str, Any], output: str) -> str | None:
    """None if there is a field that the header has no place for."""
    metadata = fields.get("metadata")
    if list(fields) == ["metadata"] and isinstance(metadata, dict):
        if metadata.keys() != {"exit_code", "duration_seconds"}:
            return None
        return _line(f"Exit code {metadata['exit_code']}", str(metadata["duration_seconds"]))

    others = fields.keys() - {"chunk_id", "wall_time_seconds", "original_token_count"}
    if others == {"exit_code"}:
        state = f"Exit code {fields['exit_code']}"
    elif others == {"session_id"}:
        state = f"Process running with session ID {fields['session_id']}"
    else:
        return None
    size = _size_if_cut(fields.get("original_token_count"), output)
    return _line(state, str(fields.get("wall_time_seconds", 0)), str(fields.get("chunk_id", "")), size)


def _of_codex(view: str, original: str, call: Call) -> str:
    if header := _CODEX_COMMAND.match(view):
        state = header["running"] or f"Exit code {header['code']}"
        stated_size = int(header["tokens"]) if header["tokens"] else None
        size = _size_if_cut(stated_size, original[header.end() :])
        short = _echo(header["command"], call) + _line(state, header["seconds"], header["chunk"], size)
    elif header := _CODEX_SCRIPT.match(view):
        short = _line(header["state"], header["seconds"])
    elif header := _CODEX_SHELL.match(view):
        short = _line(f"Exit code {header['code']}", header["seconds"])
    else:
        return view
    return short + view[header.end() :]


def _line(state: str, seconds: str, chunk: str = "", size: str = "") -> str:
    """Such as "Exit code 0 (3.6s, chunk 914db3)". A time of zero is left out."""
    facts = []
    if seconds.strip("0."):
        facts.append(f"{seconds}s")
    if chunk:
        facts.append(f"chunk {chunk}")
    if size:
        facts.append(size)
    return f"{state} ({', '.join(facts)})\n" if facts else f"{state}\n"


def _size_if_cut(stated: object, output: str) -> str:
    """Codex's count of tokens is news only if it is not that of the output which follows."""
    estimate = math.ceil(len(output.encode(errors="surrogatepass")) / _BYTES_PER_TOKEN)
    return "" if stated in (None, estimate) else f"originally {stated} tokens"


def _echo(command: str | None, call: Call) -> str:
    """The echo of a command stays where the call does not have it, as when it only waits for more output."""
    if command is None:
        return ""
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    is_the_calls_own = len(words) == 3 and words[2] == reads.command_of(call)
    return "" if is_the_calls_own else f"Command: {command}\n"


def _of_gemini(view: str, call: Call) -> str:
    view = view.removeprefix(f"Command: {reads.command_of(call)}\nDirectory: (root)\n")
    return _GEMINI_TRAILER.sub(r"\g<code>\g<group>", view)


def _of_claude_code(view: str, call: Call) -> str:
    path = call.arguments.get("file_path")
    if view.startswith(updated := f"The file {path} has been "):
        return "The file has been " + view.removeprefix(updated)
    created = f"File created successfully at: {path}"
    if view == created or view.startswith((f"{created} (", f"{created}\n")):
        return "File created successfully" + view.removeprefix(created)
    return view
