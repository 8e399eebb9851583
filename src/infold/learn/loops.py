"""Loops: three or more calls with one signature, with nothing between them that could change the answer.

So running tests again after an edit is not a loop. Nor is reading a file in successive parts, which repeats nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from os.path import commonprefix
from pathlib import PureWindowsPath

from infold import markers
from infold.folders.lines import signals
from infold.learn import causes, signature
from infold.learn.finding import Finding, Rule
from infold.learn.fixes import rule_from_fix
from infold.learn.polling import LOOP, polling_loops
from infold.learn.quoting import code
from infold.learn.signature import Signature
from infold.learn.steps import Step

MOSTLY = 0.6
_COMPARED = 20  # Earlier calls of a run that each one is compared with.
_SLEEPS = re.compile(r"(?i)(?<![\w-])(?:start-)?sleep [\d-]")
_SCRIPT = re.compile(r"(?:python[\d.]*|node|ruby|perl|bash|sh|make)$|\./")
_STATUS = re.compile(
    r"(?i)^(?:gh (?:run|pr checks)|kubectl (?:get|rollout|logs)|docker (?:compose )?(?:ps|logs|inspect)|p(?:s|grep)\b"
    r"|squeue|qstat|systemctl (?:status|is-)|curl .*(?:health|status|ready)|(?!git )\S*(?:status|wait|poll|output))"
)
_UNFINISHED = re.compile(r"(?i)\b(?:running|pending|queued|in.progress)\b")
_BRIEF = 200  # Characters. A longer answer may mention a state without being one.
_ACKNOWLEDGEMENT = 20  # Characters. A tool that answers "ok" was called for its effect.
_BLOCKING = (
    ("gh run", "`gh run watch --exit-status`"),
    ("gh pr checks", "`gh pr checks --watch`"),
    ("kubectl", "`kubectl wait` or `kubectl rollout status`"),
)


def find_loops(steps: list[Step]) -> list[Finding]:
    """No call is in two of them."""
    loops = [*_unfold_loops(steps)]
    taken = {step for loop in loops for step in loop.steps}
    loops += polling_loops([step for step in steps if step not in taken])
    taken = {step for loop in loops for step in loop.steps}
    place = {step: at for at, step in enumerate(steps)}
    for run in _runs([step for step in steps if step not in taken]):
        between = steps[place[run[0]] : place[run[-1]] + 1]
        if loop := _waiting(run, between):
            loops.append(loop)
            continue
        failures = [step for step in run if step.failed]
        retries = sum(not _ran_script(steps[place[one] + 1 : place[other]]) for one, other in pairwise(failures))
        if retries >= LOOP - 1:
            loops.append(_error_loop(failures, steps[place[failures[-1]] + 1 :]))
        if loop := _refetch_loop(list(filter(_fetches, run))):
            loops.append(loop)
    return loops


def _runs(steps: list[Step]) -> Iterator[list[Step]]:
    """Calls with one signature. A read's run ends when its file is changed; any other, at any change or new request."""
    runs: dict[Signature, list[Step]] = {}
    changes = 0
    changed: dict[str, int] = defaultdict(int)
    states: dict[Signature, object] = {}
    for step in (step for step in steps if step.ran):
        if step.read and step.worked and len(step.commands) <= 1:
            state: object = [changed[PureWindowsPath(path).name] for path in (*step.read, "")]
        else:
            state = (changes, step.request)
        run = runs.setdefault(step.signature, [])
        if states.get(step.signature, state) != state:
            yield from [run] if len(run) >= LOOP else []
            run = runs[step.signature] = []
        run.append(step)
        states[step.signature] = state
        if step.changes_state:
            changes += 1
            for path in step.changed or ("",):  # A command such as `git checkout` may change any file.
                changed[PureWindowsPath(path).name] += 1
    yield from (run for run in runs.values() if len(run) >= LOOP)


def _ran_script(steps: list[Step]) -> bool:
    """A script may have been an attempt at a fix: there is no telling what it changed."""
    return any(step.worked and _SCRIPT.match(words[0]) for step in steps for words in step.commands)


def _waiting(run: list[Step], between: list[Step]) -> Finding | None:
    """The same call until something outside changes: it sleeps between tries, or it asks for a status."""
    text = run[0].signature.text
    naps = [step for step in between if _SLEEPS.search(step.command or "")]
    if not run[0].commands and run[0].command:  # A bare `sleep` is counted with the call that it waits for.
        return None
    unfinished = all(len(step.body) <= _BRIEF and _UNFINISHED.search(step.body) for step in run[:-1])
    is_status = (_STATUS.search(text) or (unfinished and not run[0].read)) and not any(step.failed for step in run)
    same_call = len({(step.command, str(step.call.arguments) * (not step.command)) for step in run}) == 1
    alike = sum(_shapes(one) == _shapes(other) for one, other in pairwise(run)) >= (len(run) - 1) / 2
    if not (len(naps) >= len(run) - 1 or (is_status and same_call and alike)):
        return None
    how = next((how for start, how in _BLOCKING if text.startswith(start)), "")
    how = how or ("an `until` loop with `sleep` inside it" if run[0].command else "the longest timeout that it takes")
    advice = f"Do not poll {code(text)}, since every check is a model call: wait in one call, with {how}."
    return Finding(Rule("polling", text, advice, reach="task"), run, dict.fromkeys(run[:-1], 1.0), "polling", text)


def _shapes(step: Step) -> set[str]:
    return {signals.shape(line[:300]) for line in step.body.split("\n")[:200]}


def _error_loop(failures: list[Step], later: list[Step]) -> Finding:
    last, text = failures[-1], failures[-1].signature.text
    known = filter(None, map(causes.known_rule, reversed(failures)))
    rule = next(known, None) or rule_from_fix(last, later) or causes.unknown_option(last)
    if not rule and (program := causes.missing_program(last)):
        rule = causes.not_installed(program)
    if not rule:
        advice = "read the error and change the call or fix its cause"
        if causes.MISSING_PATH.search(causes.complaint(last)):
            advice = "a path is missing, so list or search for the right one"
        sentence = f"Do not retry {code(text)} unchanged after it fails: {advice} first."
        rule = Rule("error", text, sentence, reach="task")
    return Finding(rule, failures, dict.fromkeys(failures, 1.0), "error", text)


def _fetches(step: Step) -> bool:
    acts = step.changed or (not step.read and len(step.body) < _ACKNOWLEDGEMENT)
    return step.worked and bool(step.command or not acts)


def _refetch_loop(run: list[Step]) -> Finding | None:
    members: dict[Step, None] = {}
    wasted: dict[Step, float] = {}
    lines = {step: {line.strip() for line in step.body.split("\n")} for step in run}
    windows = {step: signature.window(step.command, step.call.arguments) for step in run}
    for at, step in enumerate(run):
        earlier = [
            other for other in run[max(0, at - _COMPARED) : at] if not signature.apart(windows[step], windows[other])
        ]
        size = sum(map(len, lines[step]))
        if not (earlier and size):
            continue
        shared = {other: _shared(step, other, lines) for other in earlier}
        had = max(sum(map(len, lines[step] & set().union(*(lines[other] for other in earlier)))), *shared.values())
        # Asking again for more repeats all of a shorter answer, however much it adds.
        regrown = [
            other
            for other in earlier
            if shared[other] >= 0.8 * sum(map(len, lines[other])) > 0
            and _start(windows[step]) == _start(windows[other])
        ]
        if had >= MOSTLY * size or regrown:
            members |= dict.fromkeys([max(earlier, key=shared.__getitem__), step])
            wasted[step] = min(had / size, 1.0)
    if len(wasted) < LOOP - 1:
        return None
    steps = [step for step in run if step in members]
    return Finding(_refetch_rule(steps), steps, wasted, "refetch", steps[0].signature.text)


def _shared(step: Step, other: Step, lines: dict[Step, set[str]]) -> int:
    """Characters in common: whole lines, or the start of a text that was cut in mid-line."""
    whole = sum(map(len, lines[step] & lines[other]))
    return whole if len(lines[other]) > 2 else max(whole, len(commonprefix([step.body, other.body])))  # noqa: RUF071


def _start(window: range | None) -> int:
    return max(window.start, 1) if window else 1


def _refetch_rule(steps: list[Step]) -> Rule:
    first, text = steps[0], steps[0].signature.text
    varies = len({step.command or str(step.call.arguments) for step in steps}) > 1 or first.cut
    if len(first.read) == 1 and (not first.command or first.name in signature.PRINTERS):
        advice = (
            f"Do not read {code(first.read[0])} again with {code(first.name)} while it is unchanged: "
            "read all that you need of it once, then refer back to that."
        )
    elif varies and first.command:
        advice = (
            f"Do not run {code(text)} again with a larger limit: run it once, with the full output saved to a file, "
            "then search that file or read only its next lines."
        )
    elif varies:
        advice = (
            f"Do not repeat {code(text)} with a larger limit: ask once for all you need, or only for the next page."
        )
    else:
        advice = f"Do not repeat {code(text)} when nothing has changed: run it once and use the output you have."
    # Output that keeps outgrowing its limit will do so again. Any other repeat belongs to the work of the moment.
    is_too_long = varies and not first.read
    return Rule("refetch", text, advice, reach="fact" if is_too_long else "task")


def _unfold_loops(steps: list[Step]) -> Iterator[Finding]:
    sources: dict[str, Step] = {}
    unfolds: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        ids = markers.unfolded_ids(step.result[:500]) if not step.read else []
        if step.call.name.lower().endswith("unfold") and "id" in step.call.arguments:
            ids = [str(step.call.arguments["id"])]
        if ids:
            unfolds[ids[0]].append(step)
        else:
            sources |= dict.fromkeys(markers.ids_in(step.result), step)
    for id, calls in unfolds.items():
        if len(calls) >= LOOP:
            name = sources[id].name if id in sources else ""
            what = f"a result of {code(name)}" if name else "a result"
            text = f"Do not `unfold` {what} bit by bit: ask once, for the whole of it or for all the lines you need."
            # Different parts of the original were each needed. The same part again was not.
            wasted = {step: float(any(step.body == c.body for c in calls[:at])) for at, step in enumerate(calls) if at}
            yield Finding(Rule("unfold", name, text), calls, wasted, "unfold", f"unfold {id}")
