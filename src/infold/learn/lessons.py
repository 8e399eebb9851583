"""Findings merged into lessons, one conversation at a time and in bounded memory, and the record of applied rules."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256

from infold.learn import audience
from infold.learn.block import Applied
from infold.learn.finding import Finding, Reach, Rule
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
    kind: str
    rule: str
    proven: bool = False
    is_loop: bool = False
    reach: Reach = "habit"
    subject: str = ""
    family: str = ""
    # A rule about a client's own tools is worded for each client that showed it. Empty if it suits any.
    by_client: dict[str, str] = field(default_factory=dict)
    occasions: int = 0
    occurrences: int = 0
    conversations: int = 0
    waste: Waste = field(default_factory=Waste)
    evidence: list[Evidence] = field(default_factory=list)

    @property
    def confidence(self) -> float:
        """Not a probability: 1/3 for a single call, and nearer 1 with more calls, more conversations and a seen fix."""
        weight = self.occurrences / 2 + 2 * (self.conversations - 1) + self.proven
        return min(round(weight / (weight + 1), 2), 0.99)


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
        return "recurred" if self.recurrences else "held" if self.conversations else "untested"

    @property
    def retire(self) -> bool:
        return self.conversations >= IDLE and not self.occasions


class Study:
    def __init__(self, applied: Iterable[Applied] = ()) -> None:
        self.conversations = 0
        self.model_calls = 0
        self.outcomes = [Outcome(rule) for rule in applied]
        self._loops: list[Loop] = []
        self._lessons: dict[str, Lesson] = {}
        self._charged: Memo[int, bool] = Memo(_CALLS_REMEMBERED)

    def loops(self) -> list[Loop]:
        return sorted(self._loops, key=lambda loop: -loop.waste.tokens)[:KEPT]

    def lessons(self) -> list[Lesson]:
        return sorted(self._lessons.values(), key=lambda lesson: (-lesson.waste.tokens, lesson.id))[:KEPT]

    def add(self, conversation: Conversation, began: float) -> None:
        self.conversations += 1
        self.model_calls += sum(message["role"] == "assistant" for message in conversation.messages)
        steps = steps_of(conversation)
        findings = find_loops(steps)
        findings += find_mistakes(steps, {step for loop in findings for step in loop.steps})
        findings = [finding for finding in findings if self._is_new(finding)]
        by_id: dict[str, list[tuple[Finding, Waste]]] = defaultdict(list)
        meter = Meter(conversation, steps, findings)
        for finding in findings:
            by_id[_id_of(finding.rule)].append((finding, meter.measure(finding)))
        for id, measured in by_id.items():
            self._learn(id, measured, conversation)
        for outcome in (outcome for outcome in self.outcomes if began >= outcome.applied.since):
            again = by_id.get(outcome.applied.id, [])
            outcome.conversations += 1
            outcome.occasions += bool(again) or _comes_up(outcome.applied.text, steps)
            outcome.recurrences += bool(again)
            outcome.waste = sum((waste for _, waste in again), outcome.waste)
        if max(len(self._loops), len(self._lessons)) > 2 * KEPT:
            self._loops, self._lessons = self.loops(), {lesson.id: lesson for lesson in self.lessons()}

    def _is_new(self, finding: Finding) -> bool:
        """A fork or a resumed session repeats its parent's calls, which were paid for once."""
        for step in list(finding.wasted):
            if len(set(step.call.id)) >= 16:  # A random id, not a counter such as `call_5`.
                key = hash((step.call.id, step.signature))
                if self._charged.get(key):
                    del finding.wasted[step]
                self._charged.put(key, True, 1)
        return bool(finding.wasted)

    def _learn(self, id: str, measured: list[tuple[Finding, Waste]], conversation: Conversation) -> None:
        rule = max((finding.rule for finding, _ in measured), key=lambda rule: rule.proven)
        first = Lesson(id, rule.topic, rule.text, reach=rule.reach, subject=rule.subject, family=rule.family)
        lesson = self._lessons.setdefault(id, first)
        if rule.proven and not lesson.proven:
            lesson.rule, lesson.proven, lesson.reach = rule.text, True, rule.reach
        if rule.one_client:
            lesson.by_client.setdefault(audience.client_of(conversation), rule.text)
        lesson.occasions += sum(finding.occasions for finding, _ in measured)
        steps = [step for finding, _ in measured for step in finding.steps]
        total = sum((waste for _, waste in measured), Waste())
        lesson.occurrences += len(steps)
        lesson.conversations += 1
        lesson.waste += total
        lesson.evidence.append(_evidence(conversation, steps, total))
        lesson.evidence = sorted(lesson.evidence, key=lambda evidence: -evidence.wasted_tokens)[:_EVIDENCE]
        for finding, waste in measured:
            if finding.loop:
                lesson.is_loop = True
                evidence = _evidence(conversation, finding.steps, waste)
                self._loops.append(Loop(finding.loop, clean(finding.signature), id, evidence, waste))


def _id_of(rule: Rule) -> str:
    return sha256(f"{rule.topic} {clean(rule.subject, 1000)}".encode()).hexdigest()[:8]


def _evidence(conversation: Conversation, steps: list[Step], waste: Waste) -> Evidence:
    first = steps[0]
    call = clean(first.command or first.signature.text)
    return Evidence(conversation.id, str(conversation.path), call, first.call.id, len(steps), waste.tokens)


def _comes_up(rule: str, steps: list[Step]) -> bool:
    """Whether any call used what the rule names, or the way that it prescribes. A general rule always comes up."""
    if "`" not in rule.partition(": ")[0]:
        return True
    subjects = [span.removesuffix("...").removeprefix("~").split()[:2] for span in spans(rule)[:2] if span[0] != "-"]
    calls = (f"{step.call.name} {step.command or step.signature.text}" for step in steps)
    return any(all(word in call for word in words) for call in calls for words in subjects)
