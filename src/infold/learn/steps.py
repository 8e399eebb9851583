"""Each call of a conversation with what came of it, in the same terms for every client."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from infold import tokens
from infold.calls import exits, reads
from infold.folders.lines import signals
from infold.learn import signature
from infold.learn.signature import Signature, Words
from infold.transcripts import Conversation, text_of
from infold.wire.model import Call

_REFUSED = re.compile(
    r"The user (?:doesn't want to proceed|rejected permission)|\[Operation Cancelled\] Reason: User"
    r"|(?:exec command |patch )?rejected by user|Permission to use .{0,400} has been denied"
)
_CANCELLED = re.compile(r"Sibling tool call errored|Cancelled: parallel tool call")
_STOPPED = re.compile(r"The user doesn't want to take this action|\[Request interrupted|aborted by user")
# How a failure starts where nothing flags it: a pipe hid the exit code, or the API has no flag.
_COMPLAINT = re.compile(
    r"(?i)error\b|fatal:|traceback|\w+(?: \w+){0,2} failed[: ]|(?:/\S+/)?(?:\(eval\)|bash|zsh|sh):"
    r"|[\w.-]+: .*no such file"
)
_PLAIN_FAILURE = re.compile(r'\{\s*"error"\s*:\s*(?:"[^"]|\{\s*")|make(?:\[\d+\])?: \*\*\* ')
_CUT = re.compile(
    r"(?im)^(?:Warning: truncated output|Total output lines: \d|<persisted-output>|(?:Tool o|O)utput.* too large)"
    r"|(?:…|\.\.\.) ?\[?\d[\d,]* (?:tokens|char\w*|lines) truncated|^IMPORTANT: The file content has been truncated"
)
_CHANGES_STATE = re.compile(
    r"""(?x) ^(?:sudo[ ])?(?:mv|cp|rm|ln|mkdir|touch|chmod|chown|patch|kill|pkill|export|source|black|prettier|gofmt)\b
    | ^git[ ](?:-C[ ]\S+[ ])?(?:add|commit|checkout|switch|restore|reset|merge|rebase|pull|push|fetch|stash|apply|mv|rm
      |cherry-pick|revert|read-tree|clean|clone)\b
    | ^(?!grep|rg|cat|ls|find|git[ ](?:log|grep|show|diff)|gh[ ]search)
      \S+(?:[ ]\S+){0,3}[ ](?:install|add|sync|fmt|format|generate|migrate|restart|start|up
      |apply|tidy|upgrade|update)(?:[ ]|$) | [ ]--(?:fix|write)\b"""
)
_EDITORS = ("apply_patch", "edit", "insert", "Task", "Agent", "task")  # They change files without naming them.
_CHORES = signature.LOOKS | {"tail", "sed", "wc", "rm", "mkdir", "cp", "mv", "jq", "git add"}
_SCRIPT_WRITES = re.compile(r"""write_text\(|writeFile|open\([^()]{0,200}["'][wa]b?["']""")
_JAVASCRIPT = re.compile(r"\s*(?:const |await |text\()")  # A Codex script that runs no shell command.
_NOTICE = re.compile(r"\s*<(?!command-)")  # The client's words in the user's name. A slash command is the user's.
_MOST_COMPARED = 20_000  # Characters of a command. What follows is data, such as a file being written.


@dataclass(eq=False)
class Step:
    at: int  # The index of the message that made the call.
    # A new phase begins when the user speaks or something is changed. Within one, a call should give one answer.
    phase: int
    call: Call  # With paths relative to the working directory.
    result: str
    flagged: bool

    @cached_property
    def command(self) -> str | None:
        if "write_stdin" in self.call.name:
            return None
        command = reads.command_of(self.call)
        if not command or _JAVASCRIPT.match(command):
            return None
        return command[:_MOST_COMPARED]

    @cached_property
    def commands(self) -> list[Words]:
        return signature.commands(self.command or "")

    @cached_property
    def jobs(self) -> list[str]:
        """What it runs, such as `go test` or `Read`, without the chores around that."""
        names = [signature.head(words) for words in self.commands] or [self.call.name]
        jobs = [name for name in names if name not in _CHORES] or names[-1:]
        return list(dict.fromkeys(jobs))

    @property
    def name(self) -> str:
        """What a rule calls it."""
        return self.jobs[-1]

    @property
    def as_sent(self) -> str:
        return self.command or str(self.call.arguments)

    @cached_property
    def window(self) -> range | None:
        return signature.window(self.command, self.call.arguments)

    @cached_property
    def signature(self) -> Signature:
        if self.command:
            plain = signature.of_command(self.command)
            folder = self.call.arguments.get("workdir") or "."
            return Signature(plain.text, f"{plain.hidden} {folder}")
        if self.changed:
            return signature.of_tool(self.call.name, {"path": " ".join(self.changed)})
        return signature.of_tool(self.call.name, self.call.arguments)

    @cached_property
    def read(self) -> tuple[str, ...]:
        return reads.files_read(self.call)

    @cached_property
    def changed(self) -> tuple[str, ...]:
        return reads.files_changed(self.call)

    @cached_property
    def changes_state(self) -> bool:
        """Whether the same call might give another answer after this one."""
        if not self.worked:
            return False
        if self.changed or self.name in _EDITORS or _SCRIPT_WRITES.search(self.command or ""):
            return True
        return any(_CHANGES_STATE.search(" ".join(words[:12])) for words in self.commands)

    @cached_property
    def _ending(self) -> exits.Ending:
        return exits.ending(self.result)

    @cached_property
    def body(self) -> str:
        """The result without what the client put around it."""
        return self._ending.output.strip()

    @cached_property
    def refused(self) -> bool:
        return bool(_REFUSED.match(self.body))

    @cached_property
    def cancelled(self) -> bool:
        """Never run, because another call of the same reply failed."""
        return self.flagged and bool(_CANCELLED.search(self.result[:80]))

    @cached_property
    def ran(self) -> bool:
        return not (self.refused or self.cancelled or _STOPPED.match(self.body))

    @cached_property
    def failed(self) -> bool:
        if not self.ran:
            return False
        is_silent = self._ending.code == 1 and self.body in ("", "(empty)")
        if is_silent and re.search(r"grep|\brg ", self.command or ""):
            return False  # A search that found nothing has answered its question.
        return self.flagged or self._ending.failed or self._reads_as_failure()

    def _reads_as_failure(self) -> bool:
        first = self.body[:300].partition("\n")[0]
        is_search = self.command and reads.search_patterns(self.call)
        if self.read or is_search:  # A log's lines may be errors, but they do not start as a shell's or a tool's do.
            return bool(re.match(r"(?:\(eval\)|zsh|bash):|Error: ", first)) and "\n" not in self.body
        if _PLAIN_FAILURE.match(self.body):
            return True
        return bool(_COMPLAINT.match(first)) and (signals.is_error(first) or "no matches found" in first)

    @property
    def worked(self) -> bool:
        return self.ran and not self.failed

    @cached_property
    def cut(self) -> bool:
        """Whether the client cut the result short."""
        return bool(_CUT.search(self.result))

    @cached_property
    def tokens(self) -> int:
        return tokens.count(self.result)


def steps_of(conversation: Conversation) -> list[Step]:
    steps = []
    uses = {}
    phase = 0
    for at, message in enumerate(conversation.messages):
        for block in message["content"]:
            if block["type"] == "tool_use":
                uses[block["id"]] = block
            elif block["type"] == "tool_result":
                use = uses.pop(block["tool_use_id"])
                arguments = {key: _relative(value, conversation.cwd) for key, value in use["input"].items()}
                call = Call(use["id"], use["name"], arguments)
                step = Step(at - 1, phase, call, text_of(block["content"]), flagged="is_error" in block)
                steps.append(step)
                if step.changes_state:
                    phase += 1
            elif message["role"] == "user" and not _NOTICE.match(block.get("text", "")):
                phase += 1
    return steps


def _relative(value: Any, cwd: str) -> Any:
    """The same call in another checkout of the project should compare equal."""
    cwd = cwd.rstrip("/\\")
    if not isinstance(value, str) or len(cwd) <= 2:  # A root, such as `/` or `C:`, is no project.
        return value
    folder = rf"(?<![\w./-]){re.escape(cwd)}"
    value = re.sub(rf"{folder}[/\\](?=[\w.*])", "", value)  # A path inside it.
    return re.sub(rf"{folder}[/\\]?(?![\w.-])", ".", value)
