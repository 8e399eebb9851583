"""Checks on a running process. Each is a whole model call, and is put down to the command that started the process."""

import re
from collections import defaultdict
from collections.abc import Iterator

from infold.learn.finding import Finding, Reach, Rule
from infold.learn.quoting import code
from infold.learn.steps import Step

LOOP = 3  # Calls. Fewer are not a loop, of any kind.

_POLL_TOOL = re.compile(r"(?i)(?:^|_)(?:write_stdin|wait|(?:bash|task|process|command)_?(?:output|status))$")
_HANDLE_KEYS = ("session_id", "cell_id", "bash_id", "shell_id", "task_id", "pid", "id")
_NESTED_POLL = re.compile(r"""tools\.write_stdin\(\{[^{}]{0,200}?session_id"?: ?(\d+)""")
_TYPES = re.compile(r"""chars"?: ?["'][^"']""")
_RUNNING = re.compile(
    r'(?:running (?:with (?:session|cell) ID|in background with ID:)|"session_id":|SESSION_ID=) ?([\w-]+)'
)
_YIELD = re.compile(r'yield_time_ms"?: ?(\d{1,9})')
# A launcher's time depends on what it runs, and any agent knows that the network takes a while.
_SAYS_NOTHING = re.compile(r"\S+ (?:exec|run|x)|npx|env|(?:python[\d.]*|node|bash|sh)|git (?:push|pull|fetch|clone)")
_SHORT_WAIT = 10_000  # Milliseconds.


def polling_loops(steps: list[Step]) -> Iterator[Finding]:
    by_name: dict[str, list[tuple[Step, list[Step]]]] = defaultdict(list)
    for start, polls in polls_by_start(steps).items():
        by_name[start.name].append((start, polls))
    for name, processes in by_name.items():
        found: list[Step] = []
        wasted: dict[Step, float] = {}
        occasions = 0
        for start, polls in processes:
            # One check fetches the result. Even that is spare if the command was given hardly any time to finish.
            if _is_hasty(start) or len(polls) >= LOOP:
                occasions += 1
                found += polls
                wasted |= dict.fromkeys(polls[:-1], 1.0) | ({polls[-1]: 0.0} if _is_hasty(start) else {})
        if len(found) >= LOOP:
            found.sort(key=lambda step: step.at)
            rule = _rule(name, [start for start, _ in processes], found[0])
            yield Finding(rule, found, wasted, "polling", name, occasions=occasions)


def polls_by_start(steps: list[Step]) -> dict[Step, list[Step]]:
    starts: dict[str, Step] = {}
    polls: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        start = step
        if handle := _handle(step):
            start = starts.setdefault(handle, step)
            polls[start].append(step)
        for handle in _RUNNING.findall(f"{step.result[:1000]}\n{step.result[-100:]}"):
            starts[handle] = start
    return polls


def _handle(step: Step) -> str:
    """The process that a call only checks on. Typing into one is work."""
    arguments = step.call.arguments
    if _POLL_TOOL.search(step.call.name) and not arguments.get("chars"):
        return next((str(arguments[key]) for key in _HANDLE_KEYS if key in arguments), "")
    script = str(arguments.get("input", ""))
    found = _NESTED_POLL.search(script)
    return found[1] if found and not _TYPES.search(script) and "exec_command" not in script else ""


def _wait(step: Step) -> int | None:
    given = step.call.arguments.get("yield_time_ms")
    nested = _YIELD.search(str(step.call.arguments.get("input", "")))
    return given if isinstance(given, int) else int(nested[1]) if nested else None


def _is_hasty(start: Step) -> bool:
    wait = _wait(start)
    return bool(start.command) and wait is not None and wait < _SHORT_WAIT


def _rule(name: str, starts: list[Step], poll: Step) -> Rule:
    if any(map(_is_hasty, starts)):
        advice = "outlasts a short wait: start it with `yield_time_ms` of 30000 or more, instead of polling it."
    elif _wait(poll) is not None:
        advice = (
            "runs for minutes, and every check on it is a model call: set `yield_time_ms` to the longest wait allowed, "
            "and have it print only its final result."
        )
    else:
        advice = (
            f"takes a while, and every {code(poll.call.name)} check is a model call: "
            "run it in the foreground with a long timeout, or wait once until it ends."
        )
    reach: Reach = "general" if _SAYS_NOTHING.fullmatch(name) else "habit"
    return Rule("polling", name, f"{code(name)} {advice}", one_client=True, reach=reach, family=advice)
