"""What a step was, and how to say it in one line. Every kind of compaction describes work through this module.

A line never gives a bare "ok" or "failed": pipes and empty searches falsify exit codes, so it quotes the output.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from infold.calls import exits, shell, wrappers
from infold.calls.reads import command_of, files_changed, files_read, is_exempt, is_shell
from infold.calls.tools import tool_of
from infold.compaction import excerpts, files, voices
from infold.compaction.events import UNKNOWN_USER_BLOCK, Step
from infold.folders.lines.signals import is_error
from infold.phrasing import counted
from infold.wire.model import Call

# A "reply" holds the user's answer to a question, and a "decision" may hold their approval or refusal of a call.
# A "plan" is one put to the user. "rules" are a skill or a rules file, and a "report" is a subagent's. A "milestone"
# has an effect outside the working files, as a commit has. A "fetch" is a call of unfold.
Kind = Literal["reply", "decision", "plan", "rules", "report", "to-do", "milestone", "fetch", "work"]

_PLAN_TOOL = re.compile(r"(^|_)exit_plan_mode$")
_TO_DO_TOOL = re.compile(r"(^|_)(todo_?write|write_todos|update_todo_list|update_plan|task_(create|update))$")
_RULES_TOOL = re.compile(r"(^|_)(skills?|rules|slash_command|plan_mode)(_|$)")
_OUTWARD_TOOL = re.compile(r"(^|_)(create|update|delete|merge|send|post|publish|deploy|commit|push)(_|$)")
_OUTWARD_COMMAND = re.compile(
    r"\b(?:git|jj|hg|gt) +(?:-[Cc] +\S+ +)*"
    r"(?:commit|push|merge|rebase|revert|reset|cherry-pick|submit"
    r"|checkout -[bB]|switch|worktree add|tag -[ams])(?![\w-])"
    r"|\b(?:gh|glab) +(?:pr|mr|issue|release) +(?:create|merge|close|edit|comment|review|ready|checkout)\b"
)
_RUNNING = re.compile(r'(?:running with (?:session|cell) ID |"session_id": ?|^SESSION_ID=)(\d+)', re.MULTILINE)
_REMINDER = re.compile(r"\s*<system[-_]reminder>")
_HEREDOC_FRAME = re.compile(r"""\$\(cat <<'?EOF'?\n|\nEOF\n\)""")  # Around a commit's message.
_POLL = re.compile(r"(^|_)(wait|write_stdin|bash_output)$")
_BANNER = re.compile(r"[-=#*]{3}(?: .{0,60} [-=#*]{3})?[-=#*]*")  # What a script echoes between its parts.
_HEADING = re.compile(r"^[ \t]*(?:\d+[\t→] ?)?#{1,3} +(\S.*)", re.MULTILINE)
_SILENT_PROGRAMS = frozenset({"cd", "echo", "printf", "env", "set", "export", "for", "done", "sleep", ""})
_WITH_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{1,20}")
_LONGEST_USER_BLOCK = 1500  # Tokens. A short one may be the user's words in a guardrail's frame; a long one is a file.
_LINES_SCANNED = 400
_NAMED_IN_A_RUN = 5


def kind_of(step: Step) -> Kind:
    call = step.call
    name = tool_of(call).name
    if step.is_fetch and name.endswith("unfold"):
        return "fetch"
    if _PLAN_TOOL.search(name):
        return "plan"
    if voices.asks_the_user(call):
        return "reply"
    if voices.may_be_decision(call, step.output, step.is_error):
        return "decision"
    if call.name == UNKNOWN_USER_BLOCK and step.output_tokens <= _LONGEST_USER_BLOCK:
        return "decision"
    if _TO_DO_TOOL.search(name):
        return "to-do"
    if is_exempt(call) and not step.is_error:
        return "rules" if _RULES_TOOL.search(name) or files_read(call) else "report"
    command = command_of(call)
    if command is None:
        is_outward = bool(_OUTWARD_TOOL.search(name)) and not files_changed(call)
    else:
        is_outward = bool(_OUTWARD_COMMAND.search(command))
    return "milestone" if is_outward else "work"


def subject(call: Call, most: int, root: str = "") -> str:
    """What a call asked for, in about `most` characters. `root` is a folder whose path may be shortened."""

    def short(text: str, room: int) -> str:
        return excerpts.line(rooted(text, root), room)

    command = command_of(call)
    changed = files_changed(call)
    if changed and (command is None or "*** Begin Patch" in command):
        return f"{call.name} {short(' '.join(changed), most)}: {short(_new_text(call), most // 3)}".removesuffix(": ")
    if command is not None and command.strip():
        return f"$ {short(_HEREDOC_FRAME.sub('', command), most)}"
    if is_poll(call):
        return f"{call.name} (waits for output)"
    arguments = []
    for name, value in call.arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        is_unset = value is None or value is False or value == ""  # Zero is a value, though it equals False.
        if not is_unset:
            arguments.append((name, text))
    room = max(most // 4, most // max(1, len(arguments)))
    spelled = [
        short(text, most) if text in files_read(call) else f"{name}={short(text, room)}" for name, text in arguments
    ]
    return excerpts.line(" ".join([call.name, *spelled]), most + most // 2)


def outcome(step: Step, most: int, root: str = "") -> str:
    """How a step ended, in about `most` characters: all of a short output, or its ends and its errors."""
    if step.result is None:
        return "no result yet"
    status, printed = _printed(step)
    flag = f"({', '.join(status)}) " if status else ""
    lines = [rooted(line.strip(), root) for line in printed if line.strip()]
    if not lines:
        return flag + "no output"
    if command_of(step.call) is None and files_changed(step.call) and not status:
        return excerpts.line(_without_paths(lines[0], step.call, root), most // 3)
    if sum(len(line) + 3 for line in lines) <= most:
        return flag + " ⏎ ".join(lines)
    if files.only_reads(step) and not status:
        return counted(len(printed), "line")
    if len(lines) == 1:
        return flag + excerpts.line(lines[0], most)
    chosen = _telling(lines, with_errors=not files_read(step.call))
    quoted = _joined(lines, chosen, max(60, most // len(chosen)))
    return f"{flag}{len(printed)} lines: {quoted}"


def headings(step: Step, most: int) -> str:
    """The headings of a Markdown document that a step read, or ""."""
    if not any(path.lower().endswith((".md", ".mdx")) for path in files_read(step.call)):
        return ""
    return excerpts.line("; ".join(_HEADING.findall(exits.ending(step.output).output)), most)


def gist(run: Sequence[Step]) -> str:
    """What some steps were about, so that a reader can tell whether their place holds what it needs."""
    changed: Counter[str] = Counter()
    read: Counter[str] = Counter()
    ran: Counter[str] = Counter()
    for step in run:
        changed.update(map(files.name_of, files.changed_by(step)))
        if files.only_reads(step):
            read.update(map(files.name_of, files.read_by(step)))
        elif not files_changed(step.call) and not is_poll(step.call):
            ran[_program(step.call)] += 1
    only_read = Counter({name: count for name, count in read.items() if name not in changed})
    parts = []
    for verb, names in (("read", only_read), ("edited", changed), ("ran", ran)):
        named = [excerpts.line(name, 60) for name, _ in names.most_common(_NAMED_IN_A_RUN)]
        if named:
            parts.append(f"{verb} {', '.join(named)}" + (", …" if len(names) > len(named) else ""))
    return "; ".join(parts)


def is_poll(call: Call) -> bool:
    """Whether a call only waits for more output from a command."""
    if (command_of(call) or "").strip():
        return False
    in_script = is_shell(call) and any("write_stdin(" in text for text in call.strings())
    return in_script or bool(_POLL.search(tool_of(call).name))


def complaint(step: Step, most: int) -> str:
    """What went wrong, if a step failed: its first and last error. Without an exit code its output is the judge."""
    ending = exits.ending(step.output)
    lines = [line.strip() for line in ending.output.splitlines() if line.strip()]
    has_failed = step.is_error or ending.failed
    if ending.code is None and lines and not has_failed:
        is_report = command_of(step.call) is not None and not files_read(step.call)  # A file may end in anything.
        has_failed = lines[0].lower().startswith("error") or (is_report and is_error(lines[-1][:200]))
    if not has_failed:
        return ""
    errors = [line for line in lines[-_LINES_SCANNED:] if is_error(line[:300])] or lines[-1:]
    quoted = [excerpts.line(line, most // 2) for line in dict.fromkeys(errors[:1] + errors[-1:])]
    return " … ".join(quoted) or "no output"


def reminders(step: Step) -> list[str]:
    """What the client appended to a result. It may hold rules, or words that the user typed during the call."""
    if "reminder>" not in step.output:
        return []
    parts = (part.text for part in wrappers.split(step.output) if part.is_wrapper)
    return [part[found.start() :].strip() for part in parts if (found := _REMINDER.search(part))]


def rooted(text: str, root: str) -> str:
    """The short form is no variable, which a model might copy into a command, where it would expand to nothing."""
    if not root or root not in text:
        return text
    short = "…/" + root.rpartition("/")[2]
    return re.sub(re.escape(root) + r"(?![\w.-])", lambda found: short, text)


def _program(call: Call) -> str:
    """The first program of note that a call runs, with its subcommand, or else the tool's name."""
    for pipeline in shell.pipelines((command_of(call) or "")[:2000]):
        first = pipeline[0]
        if first.program not in _SILENT_PROGRAMS:
            has_subcommand = len(first.words) > 1 and _WITH_SUBCOMMAND.fullmatch(first.words[1])
            return f"{first.program} {first.words[1]}" if has_subcommand else first.program
    return call.name


def _new_text(call: Call) -> str:
    """The start of what an edit wrote, which says what the edit was about."""
    arguments = call.arguments
    new = next((arguments[name] for name in ("new_string", "newString", "new_str") if name in arguments), None)
    old = next((arguments[name] for name in ("old_string", "oldString", "old_str") if name in arguments), None)
    if isinstance(new, str) and isinstance(old, str):
        old_lines, new_lines = old.split("\n"), new.split("\n")
        before, after = set(old_lines), set(new_lines)
        added = [line for line in new_lines if line not in before]
        removed = [line for line in old_lines if line not in after]
    else:
        patch = "\n".join(call.strings())
        if "*** Begin Patch" not in patch:
            return ""
        lines = re.split(r"\n|\\n", patch)
        added = [line[1:] for line in lines if line.startswith("+")]
        removed = [line[1:] for line in lines if line.startswith("-")]
    first = next((line for line in added or removed if len(line.strip()) > 3), "")
    return f"+{len(added)} -{len(removed)} lines, {'adds' if added else 'removes'} {first}" if first else ""


def _without_paths(line: str, call: Call, root: str) -> str:
    for path in files_changed(call):
        line = line.replace(rooted(path, root), "…")
    return line.split(". ")[0]


def _printed(step: Step) -> tuple[list[str], list[str]]:
    """What the client says of how a step ended, and the lines that the tool printed."""
    endings = [exits.ending(step.output)]
    lines = []
    for line in endings[0].output.splitlines():
        if line.startswith('{"'):  # One script of Codex's may print an object for each command that it runs.
            endings.append(exits.ending(line))
            lines += endings[-1].output.splitlines()
        else:
            lines.append(line)
    status = [f"exit code {ending.code}" for ending in endings if ending.failed]
    if step.is_error and not status:
        status.append("error")
    running = _RUNNING.search(step.output[:300]) or _RUNNING.search(step.output[-100:])
    if running:
        status.append(f"then still running as {running[1]}")
    return list(dict.fromkeys(status)), lines


def _telling(lines: list[str], with_errors: bool) -> list[int]:
    """The lines that say most, by index: the two ends, and the first and last error or else more of the ends."""
    telling = [at for at, line in enumerate(lines) if not _BANNER.fullmatch(line)] or [0]
    scanned = telling[-_LINES_SCANNED:] if with_errors else []
    errors = [at for at in scanned if is_error(lines[at][:300])]
    others = [*errors[:1], *errors[-1:]] or [*telling[1:2], *telling[-2:]]
    return sorted({telling[0], telling[-1], *others})


def _joined(lines: list[str], chosen: list[int], each: int) -> str:
    text = excerpts.line(lines[chosen[0]], each)
    for before, at in pairwise(chosen):
        text += (" ⏎ " if at == before + 1 else " … ") + excerpts.line(lines[at], each)
    return text
