"""Loops: three or more calls with one signature, with nothing between them that could change the answer.

So running tests again after an edit is not a loop. Nor is reading a file in successive parts, which repeats nothing.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PureWindowsPath

from infold.learn import causes
from infold.learn.finding import SEVERAL, Finding, Reach, Rule
from infold.learn.fixes import rule_from_fix
from infold.learn.polling import process_loops, waiting_loop
from infold.learn.quoting import code
from infold.learn.refetching import refetch_loop, unfold_loops
from infold.learn.signature import Signature
from infold.learn.steps import Step

_SCRIPT = re.compile(r"(?:python[\d.]*|node|ruby|perl|bash|sh|make)$|\./")
_ANY_FILE = ""  # What a command such as `git checkout` changes.


def find_loops(steps: list[Step]) -> list[Finding]:
    """No call is in two of them."""
    loops = list(unfold_loops(steps))
    loops += process_loops(outside(loops, steps))
    place = {step: at for at, step in enumerate(steps)}
    for run in _runs(outside(loops, steps)):
        between = steps[place[run[0]] : place[run[-1]] + 1]
        if loop := waiting_loop(run, between):
            loops.append(loop)
            continue
        failures = [step for step in run if step.failed]
        gaps = [steps[place[one] + 1 : place[other]] for one, other in pairwise(failures)]
        blind_retries = [gap for gap in gaps if not _ran_script(gap)]
        if len(blind_retries) >= SEVERAL - 1:
            later = steps[place[failures[-1]] + 1 :]
            loops.append(_error_loop(failures, later))
        if loop := refetch_loop(run):
            loops.append(loop)
    return loops


def outside(findings: list[Finding], steps: list[Step]) -> list[Step]:
    """The steps that none of the findings has claimed."""
    taken = {step for finding in findings for step in finding.steps}
    return [step for step in steps if step not in taken]


def _runs(steps: list[Step]) -> list[list[Step]]:
    """Calls with one signature. A read's run ends when its file is changed; any other, at any change or new request."""
    runs: dict[tuple[Signature, object], list[Step]] = defaultdict(list)
    edits: Counter[str] = Counter()  # By the file's name.
    for step in steps:
        if not step.ran:
            continue
        state: object = step.phase
        if step.read and step.worked and len(step.commands) <= 1:
            state = tuple(edits[name] for name in _names((*step.read, _ANY_FILE)))
        runs[step.signature, state].append(step)
        if step.changes_state:
            edits.update(_names(step.changed or (_ANY_FILE,)))
    return [run for run in runs.values() if len(run) >= SEVERAL]


def _names(paths: tuple[str, ...]) -> Iterator[str]:
    return (PureWindowsPath(path).name for path in paths)


def _ran_script(steps: list[Step]) -> bool:
    """A script may have been an attempt at a fix: there is no telling what it changed."""
    return any(step.worked and _SCRIPT.match(words[0]) for step in steps for words in step.commands)


def _error_loop(failures: list[Step], later: list[Step]) -> Finding:
    rule = _error_rule(failures, later)
    return Finding(rule, failures, dict.fromkeys(failures, 1.0), "error", failures[-1].signature.text)


def _error_rule(failures: list[Step], later: list[Step]) -> Rule:
    for failure in reversed(failures):
        if rule := causes.known_rule(failure):
            return rule
    last = failures[-1]
    if rule := rule_from_fix(last, later) or causes.unknown_option(last):
        return rule
    if program := causes.missing_program(last):
        return causes.not_installed(program)
    advice = "read the error and change the call or fix its cause"
    if causes.MISSING_PATH.search(causes.complaint(last)):
        advice = "a path is missing, so list or search for the right one"
    call = last.signature.text
    return Rule("error", call, f"Do not retry {code(call)} unchanged after it fails: {advice} first.", reach=Reach.TASK)
