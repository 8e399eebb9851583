"""A trial's figures: each arm's totals, and each arm against the baseline, pair by pair."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec

from infold.measure.money import Amount
from infold.measure.trials import intervals, verdict
from infold.measure.trials.arms import Arm
from infold.measure.trials.intervals import Interval
from infold.measure.trials.journal import Run
from infold.measure.trials.verdict import Verdict
from infold.phrasing import counted


@dataclass(frozen=True)
class Facts:
    """All that a report is made from."""

    suite: str
    agent: str
    tasks: Sequence[str]
    arms: Sequence[Arm]
    repeats: int
    margin: float
    runs: Sequence[Run]
    spent: float  # Interrupted and set-aside runs included.
    folder: Path
    stopped: str = ""
    solved_from_the_start: Sequence[str] = ()


@dataclass(frozen=True)
class ArmTotals:
    arm: Arm
    runs: int
    solved: int
    timed_out: int
    cost: Amount
    calls: int
    unfolds: int
    seconds: float
    models: list[str]

    @property
    def cost_per_solved(self) -> Amount:
        share = Amount()
        if self.solved:
            share.include(self.cost, 1 / self.solved)
        return share


@dataclass(frozen=True)
class Pair:
    baseline: Run
    arm: Run


@dataclass(frozen=True)
class Comparison:
    """`unfolds` is a difference for each run. The other intervals are ratios to the baseline, None where unknown."""

    arm: Arm
    pairs: int
    verdict: Verdict
    cost: Interval | None
    cost_per_solved: Interval | None
    calls: Interval | None
    seconds: Interval | None
    unfolds: Interval | None
    disagreements: list[Pair]  # Those that only one of the two solved.


@dataclass(frozen=True)
class Report:
    facts: Facts
    totals: list[ArmTotals]
    comparisons: list[Comparison]
    verdict: Verdict
    notes: list[str]

    @property
    def page(self) -> Path:
        return self.facts.folder / "report.html"

    @property
    def repeats_needed(self) -> int:
        pairs = max(each.pairs + each.verdict.more_pairs for each in self.comparisons)
        return math.ceil(pairs / len(self.facts.tasks))


def build(facts: Facts) -> Report:
    runs_of = {arm: [run for run in facts.runs if run.arm == arm.name] for arm in facts.arms}
    baseline, *others = facts.arms
    totals = [totals_of(arm, runs) for arm, runs in runs_of.items()]
    comparisons = [_compare(arm, _paired(runs_of[baseline], runs_of[arm]), facts.margin) for arm in others]
    overall = verdict.gravest(comparison.verdict for comparison in comparisons)
    return Report(facts, totals, comparisons, overall, _notes(facts, totals))


def totals_of(arm: Arm, runs: list[Run]) -> ArmTotals:
    metered = [run for run in runs if run.weighted is not None]
    cost = Amount()
    for run in metered:
        cost.include(Amount(run.weighted, run.dollars))
    if any(run.dollars is None for run in metered):
        cost.dollars = None
    return ArmTotals(
        arm=arm,
        runs=len(runs),
        solved=sum(run.solved for run in runs),
        timed_out=sum(run.timed_out for run in runs),
        cost=cost,
        calls=sum(run.calls for run in runs),
        unfolds=sum(run.unfolds for run in runs),
        seconds=sum(run.seconds for run in runs),
        models=sorted({model for run in runs for model in run.models}),
    )


def _paired(baseline: list[Run], arm: list[Run]) -> list[Pair]:
    partners = {(run.task, run.repeat): run for run in baseline}
    pairs = [Pair(partners[run.task, run.repeat], run) for run in arm if (run.task, run.repeat) in partners]
    return sorted(pairs, key=lambda pair: (pair.arm.task, pair.arm.repeat))


def _compare(arm: Arm, pairs: list[Pair], margin: float) -> Comparison:
    def sides(field: str, among: list[Pair] = pairs) -> tuple[list[Any], list[Any]]:
        return [getattr(pair.arm, field) for pair in among], [getattr(pair.baseline, field) for pair in among]

    metered = [pair for pair in pairs if pair.arm.weighted is not None and pair.baseline.weighted is not None]
    is_priced = all(pair.arm.dollars is not None and pair.baseline.dollars is not None for pair in metered)
    our_costs, their_costs = sides("dollars" if is_priced else "weighted", metered)
    we_solved, they_solved = sides("solved", metered)
    return Comparison(
        arm=arm,
        pairs=len(pairs),
        verdict=verdict.judge(*sides("solved"), margin),
        cost=intervals.ratio(our_costs, their_costs),
        cost_per_solved=intervals.ratio_per_success(our_costs, we_solved, their_costs, they_solved),
        calls=intervals.ratio(*sides("calls")),
        seconds=intervals.ratio(*sides("seconds")),
        unfolds=intervals.difference(*sides("unfolds")) if pairs else None,
        disagreements=[pair for pair in pairs if pair.arm.solved != pair.baseline.solved],
    )


def _notes(facts: Facts, totals: list[ArmTotals]) -> list[str]:
    """What a reader must know to trust the figures."""
    runs = facts.runs
    notes = []
    if missing := len(facts.tasks) * len(facts.arms) * facts.repeats - len(runs):
        why = facts.stopped or "the provider failed them"
        notes.append(f"{counted(missing, 'run')} not made: {why}. The same command goes on from here.")
    if runs and not any(run.solved for run in runs):
        notes.append("No run solved its task, so this says nothing about the arms. May the agent edit files here?")
    if facts.solved_from_the_start:
        names = ", ".join(facts.solved_from_the_start)
        notes.append(f"These checks pass before the agent has done anything: {names}.")
    if len({tuple(each.models) for each in totals if each.models}) > 1:
        used = "; ".join(f"{each.arm.name}: {', '.join(each.models)}" for each in totals)
        notes.append(f"The arms did not use the same models. {used}.")
    for arm in facts.arms:
        if arm.kind == "url":
            notes.append(f"{arm.name} is metered in front of its proxy, so calls that the proxy adds are not counted.")
    counts = {
        "Runs in which no model call arrived, so that the arm made no difference": sum(not run.calls for run in runs),
        "Runs that ran out of time, and count as failed": sum(run.timed_out for run in runs),
        "Attempts set aside for an outage and made again": sum(run.set_aside for run in runs),
        "Calls with no reported usage, which the cost leaves out": sum(run.unmetered for run in runs),
        "Runs whose first call read from a cache that they had not written": sum(run.began_warm for run in runs),
    }
    return notes + [f"{what}: {count:,}." for what, count in counts.items() if count]


def as_json(report: Report) -> dict[str, Any]:
    facts = report.facts
    return {
        "suite": facts.suite,
        "agent": facts.agent,
        "tasks": len(facts.tasks),
        "repeats": facts.repeats,
        "margin": facts.margin,
        "confidence": intervals.CONFIDENCE,
        "baseline": facts.arms[0].name,
        "verdict": str(report.verdict),
        "more_runs": report.verdict.more_pairs,
        "arms": {each.arm.name: _arm_json(each) for each in report.totals},
        "comparisons": {each.arm.name: _comparison_json(each) for each in report.comparisons},
        "spent": facts.spent,
        "stopped": facts.stopped or None,
        "notes": report.notes,
        "page": str(report.page),
        "results": msgspec.to_builtins(facts.runs),
    }


def _arm_json(totals: ArmTotals) -> dict[str, Any]:
    return {
        "options": totals.arm.description,
        "runs": totals.runs,
        "solved": totals.solved,
        "timed_out": totals.timed_out,
        "cost": totals.cost.dollars,
        "cost_per_solved": totals.cost_per_solved.dollars,
        "weighted_tokens": totals.cost.weighted,
        "calls": totals.calls,
        "unfolds": totals.unfolds,
        "seconds": totals.seconds,
        "models": totals.models,
    }


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    measures = {
        "success_difference": comparison.verdict.difference,
        "cost_ratio": comparison.cost,
        "cost_per_solved_ratio": comparison.cost_per_solved,
        "calls_ratio": comparison.calls,
        "seconds_ratio": comparison.seconds,
        "unfolds_difference": comparison.unfolds,
    }
    return {
        "pairs": comparison.pairs,
        "verdict": str(comparison.verdict),
        "more_runs": comparison.verdict.more_pairs,
        **{name: asdict(interval) if interval else None for name, interval in measures.items()},
        "disagreements": [
            {"task": pair.arm.task, "repeat": pair.arm.repeat, "solved_by": solver(pair).arm}
            for pair in comparison.disagreements
        ],
    }


def solver(pair: Pair) -> Run:
    return pair.arm if pair.arm.solved else pair.baseline
