"""Waste outside loops: a failure whose fix is known, a refusal, a result too large to be of use."""

import re
from collections import defaultdict
from collections.abc import Iterator

from infold.calls import reads
from infold.learn import causes, signature
from infold.learn.finding import Finding, Rule
from infold.learn.fixes import rule_from_fix
from infold.learn.loops import MOSTLY
from infold.learn.polling import LOOP, polls_by_start
from infold.learn.quoting import code
from infold.learn.steps import Step

ALLOWANCE = 2000  # Tokens that a narrower call is taken to need. Only the rest of a flood counts as waste.
_FLOOD = 15_000  # Tokens, for a result that the client did not cut.
_LATER = 200  # Steps in which a fix is looked for.
_NO_HITS = re.compile(r"|No (?:matches|files) found.{0,300}|\(\w+ completed with no output\)|\(empty\)")
_WORTH_NOTING = 1000  # Characters read again. A glance at a few lines before an edit is good practice.
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|: )")
_DRASTIC = re.compile(
    r"(?i)(?<![\w/.-])(?:sudo|rm|p?kill(?:all)?|push|deploy|publish|destroy|delete|drop|truncate|prune|clean|reset"
    r"|rebase|merge|--no-verify)(?![\w/.-])|\| (?:ba|z)?sh\b"
)
_FRESH_SHELLS = ("run_shell_command", "exec_command")  # Gemini CLI's and Codex's.
_ASKS_ANYWAY = re.compile(r"(?i)plan|ask|question|todo|task|agent")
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
_OTHERWISE = "send the output to a file, then search it or read its end"
_BATCH = (
    "When one of several parallel {tool} calls exits with an error, the others are cancelled: "
    "end a probe that may fail with `|| true`."
)


def find_mistakes(steps: list[Step], in_loops: set[Step]) -> Iterator[Finding]:
    starts = {poll: start for start, polls in polls_by_start(steps).items() for poll in polls}
    habits: dict[Rule, list[Step]] = defaultdict(list)
    rereads = list(_rereads([step for step in steps if step not in in_loops]))
    yield from rereads
    taken = in_loops.union(*(finding.steps for finding in rereads))
    for at, step in enumerate(steps):
        if step in taken:
            continue
        later = steps[at + 1 : at + _LATER]
        if rule := _refusal(step, steps, later) if step.refused else _rule(step, later):
            yield Finding(rule, [step], {step: 1.0})
        elif rule := _guess(step, later):
            habits[rule].append(step)
        elif _is_flood(step) and (rule := _narrower(step, starts.get(step, step), later)):
            yield Finding(rule, [step], {step: 1 - ALLOWANCE / step.tokens}, needed_calls=True)
    yield from (Finding(rule, made, dict.fromkeys(made, 1.0)) for rule, made in habits.items() if len(made) >= LOOP)


def _guess(step: Step, later: list[Step]) -> Rule | None:
    """A wrong guess is part of the work. It takes several of a kind to make a lesson."""
    if step.failed and "://" in step.signature.text and re.search(r"\b404\b", causes.complaint(step)):
        text = f"Do not guess URLs for {code(step.name)}: take them from a page, a listing or an API's answer."
        return Rule("guessed-url", step.name, text, reach="general")
    if (pattern := _pattern(step)) and _NO_HITS.fullmatch(step.body):
        looser = (other for other in later[:4] if other.at > step.at and not _NO_HITS.fullmatch(other.body))
        if any(
            len(_pattern(other)) > 3 and _pattern(other) in pattern and _pattern(other) != pattern for other in looser
        ):
            text = f"{code(step.name)} often finds nothing for a guessed declaration: search for the bare name first."
            return Rule("guessed-pattern", step.name, text, one_client=not step.command, reach="general")
    return None


def _pattern(step: Step) -> str:
    if step.command:
        return "".join(reads.search_patterns(step.call)[:1]) if len(step.commands) == 1 else ""
    return str(step.call.arguments.get("pattern", "")) if "grep" in step.name.lower() else ""


def _rule(step: Step, later: list[Step]) -> Rule | None:
    if step.cancelled and step.command:
        again = any(other.commands[:1] == step.commands[:1] for other in later[:8])
        return Rule("batch", "", _BATCH.format(tool=code(step.call.name)), one_client=True) if again else None
    if step.call.name in _FRESH_SHELLS and re.fullmatch(r"cd [^;&|\n]+", (step.command or "").strip()):
        text = f"{code(step.call.name)} starts afresh each time, so a lone `cd` does nothing: use `cd DIR && ...`."
        return Rule("lone-cd", step.call.name, text, one_client=True)
    if not step.failed:
        return None
    if rule := causes.known_rule(step) or rule_from_fix(step, later) or causes.unknown_option(step):
        return rule
    program = causes.missing_program(step)
    is_probe = any(words[1:] in (("--version",), ("-v",), ("-V",), ("version",)) for words in step.commands)
    arrives = any(other.worked and program in (other.command or "").split() for other in later)
    return causes.not_installed(program) if program and not is_probe and not arrives else None


def _refusal(step: Step, steps: list[Step], later: list[Step]) -> Rule | None:
    """Most refusals only interrupt the agent. One teaches if the call was replaced, is drastic, or is refused again."""
    if rule := rule_from_fix(step, later):
        return rule
    again = sum(other.refused and other.name == step.name for other in steps) > 1
    if any(other.worked and other.name == step.name for other in later) or step.name in signature.LOOKS:
        return None
    if step.command and _DRASTIC.search(step.signature.text):
        what = step.signature.text
        return Rule("refused", what, f"The user refused {code(what)}: ask before running it or anything like it.")
    if again and (step.command or not (step.changed or step.read or _ASKS_ANYWAY.search(step.name))):
        return Rule("refused", step.name, f"The user keeps refusing {code(step.name)}: ask before using it.")
    return None


def _rereads(steps: list[Step]) -> Iterator[Finding]:
    """Files read again within one request, by whatever command. It is a habit, though no one call makes a loop."""
    had: dict[tuple[int, str], list[tuple[range | None, set[str]]]] = defaultdict(list)
    wasted: dict[Step, float] = {}
    for step in steps:
        if step.changes_state:
            had.clear()
        elif step.worked and len(step.read) == 1 and step.name in (step.call.name, *signature.PRINTERS):
            lines = {_LINE_NUMBER.sub("", line).strip() for line in step.body.split("\n")}
            window, earlier = signature.window(step.command, step.call.arguments), had[step.request, step.read[0]]
            known = set().union(*(seen for other, seen in earlier[-20:] if not signature.apart(window, other)))
            repeated = sum(map(len, lines & known))
            if repeated >= max(_WORTH_NOTING, MOSTLY * sum(map(len, lines))):
                wasted[step] = repeated / sum(map(len, lines))
            earlier.append((window, lines))
    if len(wasted) >= LOOP:
        text = "Do not read again what is already in the conversation and unchanged: refer back to it."
        if any(step.name == "nl" for step in wasted):
            text += " If you will cite line numbers, read with `nl -ba` the first time."
        yield Finding(Rule("reread", "", text, reach="general"), list(wasted), wasted)


def _is_flood(step: Step) -> bool:
    return len(step.result) >= 2 * ALLOWANCE and step.tokens >= (2 * ALLOWANCE if step.cut else _FLOOD)


def _narrower(result: Step, step: Step, later: list[Step]) -> Rule | None:
    """`step` is the call to blame for the result: itself, or the one that started the process it came from."""
    if step.read:  # A long file may be just what was needed, unless the agent had to come back for a part of it.
        is_whole = len(step.read) == 1 and not signature.window(step.command, step.call.arguments)
        returns = any(other.read == step.read for other in later[:8])
        return causes.too_large(step.read[0]) if result.cut and is_whole and returns else None
    if reads.is_exempt(step.call):
        return None
    names = list(dict.fromkeys(map(signature.head, step.commands)))
    for pattern, advice in _NARROWER:
        if name := next((name for name in names if re.fullmatch(pattern, name)), ""):
            text = f"{code(name)} can print far more than is of use here: {advice}."
            return Rule("flood", name, text, reach="general")
    if len(names) == 1:
        text = f"{code(step.name)} prints far more than is of use: {_OTHERWISE}."
        is_one_job = " " in step.name or "/" in step.name  # As `make test` is, and `python3` is not.
        return Rule("flood", step.name, text, reach="habit" if is_one_job else "general")
    if step.command or re.search("stdin|wait|output", step.call.name.lower()):
        return None  # No one command can be blamed.
    advice = "print only the fields you need" if "input" in step.call.arguments else "ask with a filter or a limit"
    text = f"{code(step.name)} can return far more than is of use: {advice}."
    if "mcp" in step.name:
        return Rule("flood", step.name, text)
    return Rule("flood", step.name, text, one_client=True, reach="general")
