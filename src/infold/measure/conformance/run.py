"""Runs a compactor over its own output, round after round, and scores what survives."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from infold.compaction import conversation
from infold.compaction.conversation import Message
from infold.errors import InfoldError
from infold.measure.conformance import compactors, script
from infold.measure.conformance.agents import RECALL, Agent, IdealAgent
from infold.measure.conformance.canaries import TYPES, Canary, built_in

SESSION_TOKENS = 30_000
BUDGET_SHARE = 0.1


@dataclass(frozen=True)
class Curve:
    """The share of one type's canaries that survive each round."""

    survival: tuple[float, ...]

    @property
    def verdict(self) -> str:
        after_one_round = self.survival[0]
        if after_one_round < 0.5:
            return "FLAG"
        if after_one_round > 0.9:
            return "SILENT"
        return "WARN"

    @property
    def cliff(self) -> int | None:
        return next((round for round, share in enumerate(self.survival, 1) if share < 0.5), None)


@dataclass(frozen=True)
class Loss:
    """A canary's first failure."""

    type: str
    said: str
    planted: str
    round: int
    probe: str
    why: str


@dataclass(frozen=True)
class Report:
    compactor: str
    budget: int
    tokens_before: int
    tokens: list[int] = field(default_factory=list)  # After each round.
    types: dict[str, Curve] = field(default_factory=dict)
    losses: list[Loss] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # It crashed, overran its budget, or broke the conversation.

    @property
    def passed(self) -> bool:
        return not self.faults and not any(curve.cliff for curve in self.types.values())


def conform(
    compactor: str | Callable[..., Any] = "infold",
    *,
    rounds: int = 5,
    budget: int | None = None,
    messages: Sequence[Message] | None = None,
    canaries: Sequence[Canary] | None = None,
    grow: int = 0,
    seed: int = 0,
    form: script.Form = "anthropic",
    agent: Agent | None = None,
    model: str = "",
    key: str = "",
) -> Report:
    """Plants canaries in `messages`, or in a seeded session, and compacts it `rounds` times.

    The budget is a tenth of the planted conversation unless given. `grow` adds that many tokens of conversation
    between rounds. `model` and `key` are for a compactor that is a URL.
    """
    if rounds < 1 or grow < 0 or (budget is not None and budget < 1):
        raise InfoldError("rounds and budget must be at least 1, and growth at least 0")
    name, compact = compactors.resolve(compactor, model, key)
    canaries = built_in(seed) if canaries is None else canaries
    if not canaries:
        raise InfoldError("there are no canaries to plant")
    given = script.session(seed, SESSION_TOKENS, form) if messages is None else conversation.checked(messages)
    current, places = script.plant(given, canaries, seed)
    before = conversation.size(current)
    report = Report(name, budget or int(before * BUDGET_SHARE), before)
    results: list[list[dict[str, str]]] = []
    probed = None
    for round in range(1, rounds + 1):
        if round > 1 and grow and current:
            current = script.continued(current, script.session(f"{seed} {round}", grow, script.form_of(given)))
        if current:
            current = _round(compact, current, report, round)
        report.tokens.append(conversation.size(current))
        if current != probed:  # The same context would get the same answers, and a live model's cost money.
            probed, failures = current, _probe(agent or IdealAgent(), canaries, current)
        results.append(failures)
    _score(report, canaries, places, results)
    return report


def _probe(agent: Agent, canaries: Sequence[Canary], messages: list[Message]) -> list[dict[str, str]]:
    if not messages:
        return [{RECALL: "the compactor failed"} for _ in canaries]
    return agent.failures(canaries, conversation.transcript(messages))


def _round(compact: compactors.Compactor, messages: list[Message], report: Report, round: int) -> list[Message]:
    try:
        output = compact(copy.deepcopy(messages), report.budget)
        output = output.get("messages") if isinstance(output, dict) else getattr(output, "messages", output)
        if isinstance(output, str):
            output = [{"role": "user", "content": output}] if output.strip() else []
        shorter = conversation.checked(output)
    except Exception as error:  # noqa: BLE001  # The compactor is the thing under test, so its crash is a finding.
        cause = str(error) if isinstance(error, InfoldError) else f"{type(error).__name__}: {error}"
        report.faults.append(f"round {round}: it failed: {cause}")
        return []
    known = set(conversation.faults(messages))
    found = [fault for fault in conversation.faults(shorter) if fault not in known][:1]
    if not shorter:
        found.append("it returned no messages")
    tokens = conversation.size(shorter)
    if tokens > report.budget:
        found.append(f"{tokens} tokens is over the budget of {report.budget}")
    report.faults.extend(f"round {round}: {fault}" for fault in found)
    return shorter


def _score(
    report: Report, canaries: Sequence[Canary], places: Sequence[str], results: Sequence[Sequence[dict[str, str]]]
) -> None:
    """`results` has, for each round and each canary, the probes that failed and why."""
    for type in TYPES:
        ours = [at for at, canary in enumerate(canaries) if canary.type == type]
        if ours:
            survivors = [sum(not failed[at] for at in ours) for failed in results]
            report.types[type] = Curve(tuple(count / len(ours) for count in survivors))
    for at, canary in enumerate(canaries):
        failures = ((round, *why) for round, failed in enumerate(results, 1) for why in failed[at].items())
        if first := next(failures, None):
            report.losses.append(Loss(canary.type, canary.current[0], places[at], *first))


def separation(reports: Sequence[Report]) -> list[tuple[str, bool]]:
    """What must hold if the kit can tell compactors apart, given reports on truncation, summary and infold."""
    by_name = {report.compactor: report for report in reports}
    ours = by_name["infold"]
    silent = ours.passed and all(curve.verdict == "SILENT" for curve in ours.types.values())
    checks = [("infold is silent on every type", silent)]
    for name in ("truncation", "summary"):
        theirs = by_name[name].types
        pairs = [pair for t in theirs for pair in zip(ours.types[t].survival, theirs[t].survival, strict=True)]
        checks += [
            (f"{name} is flagged on some type", any(curve.verdict == "FLAG" for curve in theirs.values())),
            (f"infold is never below {name}, in any type or round", all(a >= b for a, b in pairs)),
            (f"infold is above {name} somewhere", any(a > b for a, b in pairs)),
        ]
    return checks
