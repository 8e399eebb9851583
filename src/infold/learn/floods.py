"""Results too large to be of use."""

import re

from infold.calls import reads
from infold.learn import causes, signature
from infold.learn.finding import Finding, Reach, Rule
from infold.learn.quoting import code
from infold.learn.steps import Step

_ALLOWANCE = 2000  # Tokens that a narrower call is taken to need. Only the rest of a flood counts as waste.
_FLOOD_IF_CUT = 4000  # Tokens, for a result that the client cut short.
_FLOOD = 15_000
_NARROWER = (
    (
        r"grep|rg|ag|git grep",
        "list the files or counts first (`-l`, `-c`), exclude generated folders, then narrow the pattern",
    ),
    (r"git (?:diff|show)", "start with `--stat`, then ask for one file at a time, with little context"),
    (r"gh pr diff", "start with `--name-only`, then diff one file at a time"),
    (r"git log", "use `--oneline` and `-n`, and name the paths"),
    (r"find|ls|tree|fd", "limit the depth, match a narrower name, and end with `| head`"),
    (
        r"gh api|gh \w+ (?:list|view)|curl|kubectl get.*|aws.*",
        "save the output to a file and search it, or select fields",
    ),
)


def flood(step: Step, blamed: Step, later: list[Step]) -> Finding | None:
    """`blamed` is the step itself, or the one that started the process which its result came from."""
    least = _FLOOD_IF_CUT if step.cut else _FLOOD
    if len(step.result) < least or step.tokens < least:  # The first test spares most results the counting.
        return None
    if blamed.read:
        rule = _file_rule(blamed, later) if step.cut else None
    elif reads.is_exempt(blamed.call):
        rule = None
    elif blamed.command:
        rule = _command_rule(blamed)
    else:
        rule = _tool_rule(blamed)
    if not rule:
        return None
    return Finding(rule, [step], {step: 1 - _ALLOWANCE / step.tokens}, needed_calls=True)


def _file_rule(step: Step, later: list[Step]) -> Rule | None:
    """A long file may be just what was needed, unless the agent had to come back for a part of it."""
    is_whole = len(step.read) == 1 and not step.window
    comes_back = any(other.read == step.read for other in later[:8])
    return causes.too_large(step.read[0]) if is_whole and comes_back else None


def _command_rule(step: Step) -> Rule | None:
    names = list(dict.fromkeys(map(signature.head, step.commands)))
    for pattern, advice in _NARROWER:
        for name in names:
            if re.fullmatch(pattern, name):
                text = f"{code(name)} can print far more than is of use here: {advice}."
                return Rule("flood", name, text, reach=Reach.GENERAL)
    if len(names) != 1:
        return None  # No one command can be blamed.
    name = step.name
    text = f"{code(name)} prints far more than is of use: send the output to a file, then search it or read its end."
    is_one_job = " " in name  # As `make test` is, and `python3` is not.
    return Rule("flood", name, text, reach=Reach.PROJECT if is_one_job else Reach.GENERAL)


def _tool_rule(step: Step) -> Rule | None:
    name = step.name
    if re.search("stdin|wait|output", name.lower()):
        return None  # It only passes on what some command printed.
    advice = "print only the fields you need" if "input" in step.call.arguments else "ask with a filter or a limit"
    text = f"{code(name)} can return far more than is of use: {advice}."
    if "mcp" in name:
        return Rule("flood", name, text)
    return Rule("flood", name, text, one_client=True, reach=Reach.GENERAL)
