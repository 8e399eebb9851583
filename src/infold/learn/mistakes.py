"""Waste outside loops. A call is put down to one cause at most: a refusal or a failure, else a guess, else a flood."""

import re
from collections import defaultdict

from infold.learn import causes, habits, signature
from infold.learn.finding import SEVERAL, Finding, Rule
from infold.learn.fixes import rule_from_fix
from infold.learn.floods import flood
from infold.learn.loops import outside
from infold.learn.polling import processes
from infold.learn.quoting import code
from infold.learn.steps import Step

_LATER = 200  # Steps in which a fix is looked for.
_DRASTIC = re.compile(
    r"(?i)(?<![\w/.-])(?:sudo|rm|p?kill(?:all)?|push|deploy|publish|destroy|delete|drop|truncate|prune|clean|reset"
    r"|rebase|merge|--no-verify)(?![\w/.-])|\| (?:ba|z)?sh\b"
)
_FRESH_SHELLS = ("run_shell_command", "exec_command")  # Gemini CLI's and Codex's.
_LONE_CD = re.compile(r"\s*cd [^;&|\n]+\s*")
_ASKS_ANYWAY = re.compile(r"(?i)plan|ask|question|todo|task|agent")
_VERSION = (("--version",), ("-v",), ("-V",), ("version",))


def find_mistakes(steps: list[Step], loops: list[Finding]) -> list[Finding]:
    rereading = habits.rereading(outside(loops, steps))
    findings = [rereading] if rereading else []
    unclaimed = set(outside(loops + findings, steps))
    starts = {poll: process.start for process in processes(steps) for poll in process.polls}
    guesses: dict[Rule, list[Step]] = defaultdict(list)
    for at, step in enumerate(steps):
        if step not in unclaimed:
            continue
        later = steps[at + 1 : at + _LATER]
        rule = _refusal(step, steps, later) if step.refused else _slip(step, later)
        if rule:
            # Where only a part of a script failed, the rest of its output was of use.
            findings.append(Finding(rule, [step], {step: 0.0 if step.worked else 1.0}))
        elif rule := habits.wrong_guess(step, later):
            guesses[rule].append(step)
        elif finding := flood(step, starts.get(step, step), later):
            findings.append(finding)
    for rule, made in guesses.items():
        if len(made) >= SEVERAL:
            findings.append(Finding(rule, made, dict.fromkeys(made, 1.0)))
    return findings


def _slip(step: Step, later: list[Step]) -> Rule | None:
    if step.cancelled and step.command:
        return _cancellation(step, later)
    tool = step.call.name
    if tool in _FRESH_SHELLS and _LONE_CD.fullmatch(step.command or ""):
        text = f"{code(tool)} starts afresh each time, so a lone `cd` does nothing: use `cd DIR && ...`."
        return Rule("lone-cd", tool, text, one_client=True)
    if not step.failed and not causes.partly_failed(step):
        return None
    return causes.known_rule(step) or rule_from_fix(step, later) or causes.unknown_option(step) or _absent(step, later)


def _cancellation(step: Step, later: list[Step]) -> Rule | None:
    """It cost nothing unless the call had to be made again."""
    if not any(other.commands[:1] == step.commands[:1] for other in later[:8]):
        return None
    text = (
        f"When one of several parallel {code(step.call.name)} calls exits with an error, the others are cancelled: "
        "end a probe that may fail with `|| true`."
    )
    return Rule("batch", "", text, one_client=True)


def _absent(step: Step, later: list[Step]) -> Rule | None:
    """A program that the agent counted on, and never got."""
    program = causes.missing_program(step)
    if not program:
        return None
    is_probe = any(words[1:] in _VERSION for words in step.commands)
    for other in later:
        is_used = other.worked and program in (other.command or "").split()
        if is_used and not causes.partly_failed(other):
            return None
    return None if is_probe else causes.not_installed(program)


def _refusal(step: Step, steps: list[Step], later: list[Step]) -> Rule | None:
    """Most refusals only interrupt the agent. One teaches if the call was replaced, is drastic, or is refused again."""
    if rule := rule_from_fix(step, later):
        return rule
    is_allowed_later = any(other.worked and other.name == step.name for other in later)
    if is_allowed_later or step.name in signature.LOOKS:
        return None
    call = step.signature.text
    if step.command and _DRASTIC.search(call):
        return Rule("refused", call, f"The user refused {code(call)}: ask before running it or anything like it.")
    if not step.command and (step.changed or step.read or _ASKS_ANYWAY.search(step.name)):
        return None  # The user objected to this file or this plan, and not to the tool.
    if any(other.refused and other.name == step.name and other is not step for other in steps):
        return Rule("refused", step.name, f"The user keeps refusing {code(step.name)}: ask before using it.")
    return None
