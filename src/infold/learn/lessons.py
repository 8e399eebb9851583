"""Findings merged into lessons, one conversation at a time and in bounded memory, and the record of applied rules."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from infold.learn import audience
from infold.learn.block import Applied
from infold.learn.finding import SEVERAL, Finding, Rule
from infold.learn.loops import find_loops
from infold.learn.mistakes import find_mistakes
from infold.learn.quoting import clean, spans
from infold.learn.steps import Step, steps_of
from infold.learn.waste import Meter, Waste
from infold.memo import Memo
from infold.transcripts import Conversation

KEPT = 1000  # Loops and lessons. Beyond that the smallest are let go.
IDLE = 20  # Conversations in which a rule's subject never came up, before it is proposed for retirement.
_EVIDENCE = 5
_CALLS_REMEMBERED = 20_000


@dataclass(frozen=True, slots=True)
class Evidence:
    conversation: str
    path: str
    call: str
    call_id: str  # Of the first such call.
    count: int
    wasted_tokens: int


@dataclass(frozen=True, slots=True)
class Loop:
    kind: str
    signature: str
    lesson: str
    evidence: Evidence
    waste: Waste


@dataclass(slots=True)
class Lesson:
    id: str
    source: Rule  # The best-founded of the rules that its findings gave.
    rule: str  # The sentence to write, which a model may have reworded.
    client: str = ""  # For a rule about a client's own tools, each client has a lesson, with its own evidence.
    is_loop: bool = False
    occasions: int = 0  # How many separate times the agent went wrong.
    remedy_is_routine: bool = False  # Whether some conversation needed the remedy time after time.
    sessions: int = 0  # Conversations, where the stretches between the compactions of one count once.
    last_session: str = ""
    occurrences: int = 0
    conversations: int = 0
    waste: Waste = field(default_factory=Waste)
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.source.topic

    @property
    def proven(self) -> bool:
        return self.source.proven

    @property
    def confidence(self) -> float:
        """Not a probability: 1/3 for a single call, and nearer 1 with more calls, more conversations and a seen fix."""
        weight = self.occurrences / 2 + 2 * (self.conversations - 1)
        if self.proven:
            weight += 1
        return min(round(weight / (weight + 1), 2), 0.99)

    def consider(self, rule: Rule) -> None:
        self.source = _best([self.source, rule])
        self.rule = self.source.text


@dataclass(slots=True)
class Outcome:
    """What became of an applied rule, in the conversations that began after it was written."""

    applied: Applied
    conversations: int = 0
    occasions: int = 0  # Those in which its subject came up.
    recurrences: int = 0
    waste: Waste = field(default_factory=Waste)

    @property
    def status(self) -> str:
        if self.recurrences:
            return "recurred"
        return "held" if self.conversations else "untested"

    @property
    def retire(self) -> bool:
        return self.conversations >= IDLE and not self.occasions

    def add(self, steps: list[Step], wastes: list[Waste]) -> None:
        """One more conversation, with what the rule's own findings wasted in it."""
        self.conversations += 1
        if wastes or _comes_up(self.applied.text, steps):
            self.occasions += 1
        if wastes:
            self.recurrences += 1
            self.waste = sum(wastes, self.waste)


class Study:
    def __init__(self, applied: Iterable[Applied] = ()) -> None:
        self.conversations = 0
        self.model_calls = 0
        self.outcomes = [Outcome(rule) for rule in applied]
        self._loops: list[Loop] = []
        self._lessons: dict[tuple[str, str], Lesson] = {}  # By id and client.
        self._charged: Memo[int, bool] = Memo(_CALLS_REMEMBERED)

    def loops(self) -> list[Loop]:
        return sorted(self._loops, key=lambda loop: -loop.waste.tokens)[:KEPT]

    def lessons(self) -> list[Lesson]:
        return sorted(self._lessons.values(), key=lambda lesson: (-lesson.waste.tokens, lesson.id))[:KEPT]

    def add(self, conversation: Conversation, began: float) -> None:
        self.conversations += 1
        self.model_calls += sum(message["role"] == "assistant" for message in conversation.messages)
        steps = steps_of(conversation)
        findings = self._find(steps)
        meter = Meter(conversation, steps, findings)
        measured = [(finding, meter.measure(finding)) for finding in findings]

        by_id: dict[str, list[tuple[Finding, Waste]]] = defaultdict(list)
        for finding, waste in measured:
            by_id[finding.rule.id].append((finding, waste))
        for alike in by_id.values():
            self._learn(alike, conversation, steps)

        for outcome in self.outcomes:
            if began >= outcome.applied.since:
                wastes = [waste for finding, waste in measured if finding.rule.is_known_as(outcome.applied.id)]
                outcome.add(steps, wastes)

        if max(len(self._loops), len(self._lessons)) > 2 * KEPT:
            self._loops = self.loops()
            self._lessons = {(lesson.id, lesson.client): lesson for lesson in self.lessons()}

    def _find(self, steps: list[Step]) -> list[Finding]:
        loops = find_loops(steps)
        findings = loops + find_mistakes(steps, loops)
        for finding in findings:
            finding.wasted = {step: share for step, share in finding.wasted.items() if self._charge(step)}
        return [finding for finding in findings if finding.wasted]

    def _charge(self, step: Step) -> bool:
        """False for a call that was charged before. A fork or a resumed session repeats its parent's calls."""
        if len(set(step.call.id)) < 16:  # A counter such as `call_5` does not identify a call, as a random id does.
            return True
        key = hash((step.call.id, step.signature))
        is_new = not self._charged.get(key)
        self._charged.put(key, True, 1)
        return is_new

    def _learn(self, alike: list[tuple[Finding, Waste]], conversation: Conversation, steps: list[Step]) -> None:
        """Adds one conversation's findings for one rule to its lesson."""
        findings = [finding for finding, _ in alike]
        rule = _best([finding.rule for finding in findings])
        client = audience.client_of(conversation) if rule.one_client else ""
        lesson = self._lessons.setdefault((rule.id, client), Lesson(rule.id, rule, rule.text, client))
        lesson.consider(rule)

        lesson.occasions += len({at for finding in findings for at in finding.occasions})
        lesson.remedy_is_routine |= _is_routine(rule.remedy, steps)
        session = f"{conversation.path} {conversation.id.partition('#')[0]}"
        if session != lesson.last_session:
            lesson.sessions += 1
            lesson.last_session = session

        calls = [step for finding in findings for step in finding.steps]
        total = sum((waste for _, waste in alike), Waste())
        lesson.occurrences += len(calls)
        lesson.conversations += 1
        lesson.waste += total
        lesson.evidence.append(_evidence(conversation, calls, total))
        lesson.evidence = sorted(lesson.evidence, key=lambda evidence: -evidence.wasted_tokens)[:_EVIDENCE]

        for finding, waste in alike:
            if finding.loop:
                lesson.is_loop = True
                evidence = _evidence(conversation, finding.steps, waste)
                self._loops.append(Loop(finding.loop, clean(finding.signature), rule.id, evidence, waste))


def _best(rules: list[Rule]) -> Rule:
    """Of rules with one id, the first with the best grounds."""
    return max(rules, key=lambda rule: (rule.proven, rule.reach))


def _is_routine(remedy: str, steps: list[Step]) -> bool:
    """Whether it was used for several jobs, or in several phases of the work. Tries in a row show no routine."""
    if not remedy:
        return False
    use = re.compile(rf"(?<![\w-]){re.escape(remedy)}(?![\w-]) ?([\w./-]*)")
    ran = [step for step in steps if step.ran]
    uses = {(step.phase, next_word) for step in ran for next_word in use.findall(step.command or "")}
    return len(uses) >= SEVERAL


def _evidence(conversation: Conversation, steps: list[Step], waste: Waste) -> Evidence:
    first = steps[0]
    call = clean(first.command or first.signature.text)
    return Evidence(conversation.id, str(conversation.path), call, first.call.id, len(steps), waste.tokens)


def _comes_up(rule: str, steps: list[Step]) -> bool:
    """Whether any call used what the rule names, or the way that it prescribes. A general rule always comes up."""
    fault = rule.partition(": ")[0]
    if "`" not in fault:
        return True
    calls = [f"{step.call.name} {step.command or step.signature.text}" for step in steps]
    for span in spans(rule)[:2]:
        if span.startswith("-"):  # An option says nothing without its program.
            continue
        words = span.removesuffix("...").removeprefix("~").split()[:2]
        if any(all(word in call for word in words) for call in calls):
            return True
    return False
