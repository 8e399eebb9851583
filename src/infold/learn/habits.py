"""Waste that is part of the work when it happens once: a wrong guess, a second look at a file. Several make a habit."""

import re
from collections import defaultdict

from infold.calls import numbering, reads
from infold.learn import causes, signature
from infold.learn.finding import MOSTLY, SEVERAL, Finding, Reach, Rule
from infold.learn.quoting import code
from infold.learn.steps import Step

_NO_HITS = re.compile(r"|No (?:matches|files) found.{0,300}|\(\w+ completed with no output\)|\(empty\)")
_WORTH_NOTING = 1000  # Characters read again. A glance at a few lines before an edit is good practice.
_COMPARED = 20  # Earlier reads of a file that each one is compared with.


def wrong_guess(step: Step, later: list[Step]) -> Rule | None:
    if step.failed and "://" in step.signature.text and re.search(r"\b404\b", causes.complaint(step)):
        text = f"Do not guess URLs for {code(step.name)}: take them from a page, a listing or an API's answer."
        return Rule("guessed-url", step.name, text, reach=Reach.GENERAL)
    if _NO_HITS.fullmatch(step.body) and any(_finds_with_less(other, step) for other in later[:4]):
        text = f"{code(step.name)} often finds nothing for a guessed declaration: search for the bare name first."
        return Rule("guessed-pattern", step.name, text, one_client=not step.command, reach=Reach.GENERAL)
    return None


def _finds_with_less(search: Step, in_vain: Step) -> bool:
    """Whether a later search found something with a part of the same pattern."""
    if search.at == in_vain.at or _NO_HITS.fullmatch(search.body):
        return False
    part, whole = _pattern(search), _pattern(in_vain)
    return 3 < len(part) < len(whole) and part in whole


def _pattern(step: Step) -> str:
    if len(step.commands) == 1:
        return next(iter(reads.search_patterns(step.call)), "")
    if not step.command and "grep" in step.name.lower():
        return str(step.call.arguments.get("pattern", ""))
    return ""


def rereading(steps: list[Step]) -> Finding | None:
    """Files read again within one request, by whatever command. It is a habit, though no one call makes a loop."""
    earlier_reads: dict[tuple[object, str], list[tuple[Step, set[str]]]] = defaultdict(list)
    wasted: dict[Step, float] = {}
    for step in filter(_reads_one_file, steps):
        lines = {numbering.without_number(line).strip() for line in step.body.split("\n")}
        earlier = earlier_reads[step.phase, step.read[0]]
        known: set[str] = set()
        for other, seen in earlier[-_COMPARED:]:
            if not signature.apart(step.window, other.window):
                known |= seen
        size = sum(map(len, lines))
        repeated = sum(map(len, lines & known))
        if repeated >= max(_WORTH_NOTING, MOSTLY * size):
            wasted[step] = repeated / size
        earlier.append((step, lines))
    if len(wasted) < SEVERAL:
        return None
    text = "Do not read again what is already in the conversation and unchanged: refer back to it."
    return Finding(Rule("reread", "", text, reach=Reach.GENERAL), list(wasted), wasted)


def _reads_one_file(step: Step) -> bool:
    only_prints = not step.changes_state and step.name in (step.call.name, *signature.PRINTERS)
    return step.worked and len(step.read) == 1 and only_prints
