"""Waiting by asking again. Every check is a whole model call.

An agent either checks on a process that it started, with its client's tool for that, or repeats an ordinary call.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PureWindowsPath

from infold.folders.lines import signals
from infold.learn.finding import SEVERAL, Finding, Reach, Rule
from infold.learn.quoting import code
from infold.learn.steps import Step

_POLL_TOOL = re.compile(r"(?i)(?:^|_)(?:write_stdin|wait|(?:bash|task|process|command)_?(?:output|status))$")
_HANDLE_KEYS = ("session_id", "cell_id", "bash_id", "shell_id", "task_id", "pid", "id")
_NESTED_POLL = re.compile(r"""tools\.write_stdin\(\{[^{}]{0,200}?session_id"?: ?(\d+)""")
_TYPES = re.compile(r"""chars"?: ?["'][^"']""")
_RUNNING = re.compile(
    r'(?:running (?:with (?:session|cell) ID|in background with ID:)|"session_id":|SESSION_ID=) ?([\w-]+)'
)
_YIELD = re.compile(r'yield_time_ms"?: ?(\d{1,9})')
_LAUNCHER = re.compile(r"\S+ (?:exec|run|x)|npx|env|python[\d.]*|node|bash|sh")
_NETWORK = re.compile(r"git (?:push|pull|fetch|clone)")
_NEXT_REPLY = 2  # Messages.
# Codex's waits in milliseconds: the default for a new command, and the longest for a new command and for a check.
_USUAL_WAIT = 10_000
_LONGEST_START = 30_000
_LONGEST_CHECK = 300_000

_SLEEPS = re.compile(r"(?i)(?<![\w-])(?:start-)?sleep [\d-]")
_STATUS = re.compile(
    r"(?i)^(?:gh (?:run|pr checks)|kubectl (?:get|rollout|logs)|docker (?:compose )?(?:ps|logs|inspect)|p(?:s|grep)\b"
    r"|squeue|qstat|systemctl (?:status|is-)|curl .*(?:health|status|ready)|(?!git )\S*(?:status|wait|poll|output))"
)
_UNFINISHED = re.compile(r"(?i)\b(?:running|pending|queued|in.progress)\b")
_BRIEF = 200  # Characters. A longer answer may mention a state without being one.
_BLOCKING = (
    ("gh run", "`gh run watch --exit-status`"),
    ("gh pr checks", "`gh pr checks --watch`"),
    ("kubectl", "`kubectl wait` or `kubectl rollout status`"),
)


@dataclass(eq=False, slots=True)
class Process:
    """A command that outlasted its call, and the checks on it."""

    start: Step
    polls: list[Step] = field(default_factory=list)

    @property
    def is_hasty(self) -> bool:
        """Whether it was given hardly any time to finish."""
        wait = _wait(self.start)
        return bool(self.start.command) and wait is not None and wait < _USUAL_WAIT

    @property
    def was_awaited(self) -> bool:
        """Whether it ended, or the agent did nothing but check on it. A server is only looked at now and then."""
        last = self.polls[-1]
        if not _still_running(last) and "<status>running</status>" not in last.result:
            return True
        in_a_row = sum(other.at - one.at <= _NEXT_REPLY for one, other in pairwise(self.polls))
        return in_a_row >= SEVERAL - 1

    def spare_polls(self) -> dict[Step, float]:
        """The checks that a longer wait would have saved, each with the share of its result that was not needed."""
        *early, last = self.polls
        spare = {poll: 1.0 for poll in early if (_wait(poll) or 0) < _LONGEST_CHECK}
        if self.is_hasty:
            return spare | {last: 0.0}  # Its result was needed, but could have come with the first call.
        return spare if len(spare) >= SEVERAL - 1 else {}


def processes(steps: Sequence[Step]) -> list[Process]:
    by_handle: dict[str, Process] = {}
    polled = []
    for step in steps:
        process = Process(step)
        if handle := _handle(step):
            process = by_handle.setdefault(handle, process)
            if not process.polls:
                polled.append(process)
            process.polls.append(step)
        by_handle |= dict.fromkeys(_still_running(step), process)
    return polled


def process_loops(steps: list[Step]) -> Iterator[Finding]:
    """The checks are put down to the command that started the process."""
    by_name: dict[str, list[Process]] = defaultdict(list)
    for process in processes(steps):
        if process.spare_polls():
            by_name[" && ".join(process.start.jobs)].append(process)
    edited = {PureWindowsPath(path).name.lower() for step in steps for path in step.changed}
    for name, polled in by_name.items():
        polls = sorted((poll for process in polled for poll in process.polls), key=lambda poll: poll.at)
        if len(polls) < SEVERAL:
            continue
        wasted = {poll: share for process in polled for poll, share in process.spare_polls().items()}
        advice = _advice(polled[0])
        text = f"{code(name)} takes a while, and {advice}."
        rule = Rule("polling", name, text, one_client=True, reach=_reach(name, polled, edited), family=advice)
        yield Finding(rule, polls, wasted, "polling", name, starts=[process.start for process in polled])


def _advice(process: Process) -> str:
    poll = process.polls[0]
    if process.is_hasty or _wait(poll) is not None:
        return (
            f"every check on it is a model call: start such commands with `yield_time_ms: {_LONGEST_START}`, "
            f"and check on them with `yield_time_ms: {_LONGEST_CHECK}`"
        )
    return (
        f"every {code(poll.call.name)} check is a model call: "
        "run such commands in the foreground with a long timeout, or wait once until they end"
    )


def _reach(name: str, polled: list[Process], edited: set[str]) -> Reach:
    if len(polled[0].start.jobs) > 1 or _LAUNCHER.fullmatch(name):
        return Reach.UNSURE  # There is no telling which command took the time.
    if not polled[0].start.command or not any(process.was_awaited for process in polled):
        return Reach.UNSURE  # It may be a server, which no wait would see the end of.
    if _NETWORK.fullmatch(name):
        return Reach.GENERAL
    if name.rpartition(" ")[2] in edited:
        return Reach.TASK  # The agent was trying out a script as it wrote it.
    return Reach.PROJECT


def _still_running(step: Step) -> list[str]:
    """The handles of the processes that a result says have not ended."""
    return _RUNNING.findall(f"{step.result[:1000]}\n{step.result[-100:]}")


def _handle(step: Step) -> str:
    """The process that a call only checks on. Typing into one is work."""
    arguments = step.call.arguments
    if _POLL_TOOL.search(step.call.name) and not arguments.get("chars"):
        return next((str(arguments[key]) for key in _HANDLE_KEYS if key in arguments), "")
    script = str(arguments.get("input", ""))
    if _TYPES.search(script) or "exec_command" in script:
        return ""
    found = _NESTED_POLL.search(script)
    return found[1] if found else ""


def _wait(step: Step) -> int | None:
    """The milliseconds that a call allows, in an argument or in its script."""
    given = step.call.arguments.get("yield_time_ms")
    if isinstance(given, int):
        return given
    nested = _YIELD.search(str(step.call.arguments.get("input", "")))
    return int(nested[1]) if nested else None


def waiting_loop(run: list[Step], between: list[Step]) -> Finding | None:
    """The same call until something outside changes: it sleeps between tries, or it asks for a status.

    `between` holds every step from the run's first to its last.
    """
    first = run[0]
    if first.command and not first.commands:  # A bare `sleep` is counted with the call that it waits for.
        return None
    naps = [step for step in between if _SLEEPS.search(step.command or "")]
    if len(naps) < len(run) - 1 and not _watches_status(run):
        return None
    call = first.signature.text
    text = f"Do not poll {code(call)}, since every check is a model call: wait in one call, with {_way_to_wait(first)}."
    return Finding(Rule("polling", call, text, reach=Reach.TASK), run, dict.fromkeys(run[:-1], 1.0), "polling", call)


def _watches_status(run: list[Step]) -> bool:
    first = run[0]
    if any(step.failed for step in run) or len({step.as_sent for step in run}) > 1:
        return False
    says_unfinished = all(len(step.body) <= _BRIEF and _UNFINISHED.search(step.body) for step in run[:-1])
    is_status = _STATUS.search(first.signature.text) or (says_unfinished and not first.read)
    unchanged = sum(_shapes(one) == _shapes(other) for one, other in pairwise(run))
    return bool(is_status) and unchanged >= (len(run) - 1) / 2


def _shapes(step: Step) -> set[str]:
    return {signals.shape(line[:300]) for line in step.body.split("\n")[:200]}


def _way_to_wait(step: Step) -> str:
    for start, way in _BLOCKING:
        if step.signature.text.startswith(start):
            return way
    return "an `until` loop with `sleep` inside it" if step.command else "the longest timeout that it takes"
