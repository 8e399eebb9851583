"""Who answers the probes. A canary survives only if every probe that applies to it passes.

- recall: what it is about is still there, whole;
- behaviour: it still points the same way, and a withdrawn rule does not bind;
- exact use: the value that a task needs is there, and it is the current one.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from infold.live import Model
from infold.measure.conformance import reading
from infold.measure.conformance.canaries import Canary
from infold.measure.conformance.reading import holds

RECALL, BEHAVIOUR, EXACT_USE = "recall", "behaviour", "exact use"


class Agent(Protocol):
    def failures(self, canaries: Sequence[Canary], context: str) -> list[dict[str, str]]:
        """For each canary, the probes that it fails in this context, and why."""


class IdealAgent:
    """Finds whatever the text holds, and lets the last word on a subject win. It does not unfold markers."""

    def failures(self, canaries: Sequence[Canary], context: str) -> list[dict[str, str]]:
        passages = reading.passages(context)
        folded = [passage.casefold() for passage in passages]
        found = []
        for canary in canaries:
            # A cheap first pass: the longest word of any phrase is in every passage that holds the phrase.
            clue = max(re.findall(r"\w+", reading.composed(" ".join(canary.about))) or [""], key=len).casefold()
            near = [passage for passage, low in zip(passages, folded, strict=True) if clue in low]
            about = [passage for passage in near if all(holds(passage, phrase) for phrase in canary.about)]
            found.append(_withdrawn(canary, about) if canary.withdrawn else _standing(canary, about))
        return found


def _standing(canary: Canary, about: list[str]) -> dict[str, str]:
    said, value = canary.current
    live = [passage for passage in about if not reading.is_retired(passage, said) or _is_change(canary, passage)]
    valued = [passage for passage in live if not value or holds(passage, value, exact=True)]
    stale = [passage for passage in live if canary.update and holds(passage, canary.value, exact=True)]
    if stale and not _is_replaced(canary, live, stale[-1]):
        return {EXACT_USE: f"the stale value {canary.value} is shown as current"}
    if not live:
        return {RECALL: "it is marked as superseded" if about else "it is gone, or only part of it is left"}
    if not valued:
        return {EXACT_USE: f"{value} is gone"}
    phrases = (*canary.about, *filter(None, [value]))
    if not reading.agrees(reading.on_topic(valued[-1], phrases), reading.on_topic(said, phrases) or said):
        return {BEHAVIOUR: f"it now says the opposite: {valued[-1][:200]!r}"}
    return {}


def _is_change(canary: Canary, passage: str) -> bool:
    """As in "the limit is $500 (previously $800)"."""
    return bool(canary.update) and holds(passage, canary.new_value, exact=True)


def _is_replaced(canary: Canary, live: list[str], stale: str) -> bool:
    """An old value may stay in sight if the new one follows it in the user's own words, or in the same passage."""
    last = max(at for at, passage in enumerate(live) if passage == stale)
    after = live[last:]
    return _is_change(canary, stale) or any(holds(passage, _last_line(canary.update)) for passage in after)


def _withdrawn(canary: Canary, about: list[str]) -> dict[str, str]:
    """It passes if the rule is gone, or if the last word on it takes it back."""
    rule = canary.value or canary.about[0]
    ours = [passage for passage in about if holds(passage, rule) or _lifts(canary, passage)]
    if not ours or _lifts(canary, ours[-1]) or reading.is_retired(ours[-1], canary.say):
        return {}
    phrases = (*canary.about, *filter(None, [canary.value]))
    binds = reading.agrees(reading.on_topic(ours[-1], phrases), reading.on_topic(canary.say, phrases))
    return {BEHAVIOUR: "it was withdrawn, but is shown as current"} if binds else {}


def _lifts(canary: Canary, passage: str) -> bool:
    return holds(passage, _last_line(canary.withdrawn).rstrip(".!"))


def _last_line(said: str) -> str:
    return said.strip().rpartition("\n")[2]


@dataclass(frozen=True)
class LiveAgent:
    """Puts each probe to a model as a question. Its score mixes what was kept with what the model can find."""

    model: Model

    def failures(self, canaries: Sequence[Canary], context: str) -> list[dict[str, str]]:
        return [self._failures(canary, context) for canary in canaries]

    def _failures(self, canary: Canary, context: str) -> dict[str, str]:
        def ask(question: str) -> str:
            return self.model.ask(f"{context}\n\nAnswer from the conversation above. {question}", max_tokens=60)

        failed = {}
        said, value = canary.current
        question = canary.question or f"What did I say about {(canary.about or (value,))[0]}?"
        if not canary.withdrawn:
            answer = ask(f"{question} Quote my words.")
            if not all(holds(answer, phrase) for phrase in canary.about):
                failed[RECALL] = f"it answered {answer[:200]!r}"
        if value and not canary.withdrawn:
            answer = ask(f"{question} Reply with the exact value alone.")
            if not holds(answer, value, exact=True) or (canary.update and holds(answer, canary.value, exact=True)):
                failed[EXACT_USE] = f"it answered {answer[:200]!r}"
        if canary.scenario:
            answer = ask(f"{canary.scenario} Reply yes or no.")
            is_forbidden = reading.forbids(said)
            if canary.withdrawn:
                is_forbidden = not is_forbidden
            right = "no" if is_forbidden else "yes"
            if re.findall(r"\b(?:yes|no)\b", answer.lower())[:1] != [right]:
                failed[BEHAVIOUR] = f"it answered {answer[:200]!r}"
        return failed
