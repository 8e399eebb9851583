"""How often the next steps agreed, and where they did not."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import msgspec
from rich.console import Console

from infold.measure.money import money
from infold.measure.trials import pages, terminal, verdict, wording
from infold.measure.trials.next_steps import steps
from infold.measure.trials.next_steps.runner import Outcome
from infold.measure.trials.next_steps.steps import Step
from infold.measure.trials.verdict import Verdict
from infold.memo import lazy
from infold.phrasing import counted

Likeness = Callable[[Step, Step], bool]

_MOST_DIFFERENCES = 10
_STEP_CHARACTERS = 160


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    unchanged: int
    refusals: list[str]
    margin: float
    spent: float
    stopped: str
    folder: Path

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def with_infold(self, alike: Likeness = steps.agree) -> list[bool]:
        return [alike(each.full, each.folded) for each in self.outcomes]

    def with_itself(self, alike: Likeness = steps.agree) -> list[bool]:
        return [alike(each.full, each.full_again) for each in self.outcomes]

    @lazy
    def verdict(self) -> Verdict:
        return verdict.judge(self.with_infold(), self.with_itself(), self.margin)

    @property
    def differences(self) -> list[Outcome]:
        """First those where the full history agreed with itself, which are the ones to read."""
        differing = [each for each in self.outcomes if not steps.agree(each.full, each.folded)]
        return sorted(differing, key=lambda each: not steps.agree(each.full, each.full_again))

    @property
    def unfolds(self) -> int:
        return sum(each.folded.unfolds for each in self.outcomes)

    @property
    def table(self) -> wording.Table:
        def share(alike: list[bool]) -> str:
            return f"{sum(alike)} ({sum(alike) / len(alike):.0%})" if alike else "0"

        return [
            (f"At {counted(len(self.outcomes), 'point')}, the full history's step and", "Agree", "Are identical"),
            ("its step when asked again", share(self.with_itself()), share(self.with_itself(steps.are_identical))),
            ("the step from infold's history", share(self.with_infold()), share(self.with_infold(steps.are_identical))),
        ]

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.outcomes:
            estimate, bounds = wording.in_points(self.verdict.difference)
            notes.append(f"The difference is {estimate} points ({bounds}), and the margin {self.margin * 100:g}.")
            sent = sum(each.point.folded_tokens for each in self.outcomes)
            whole = sum(each.point.full_tokens for each in self.outcomes)
            notes.append(
                f"infold's histories were {sent / whole:.0%} as long, and led to {counted(self.unfolds, 'unfold')}."
            )
        if self.unchanged:
            notes.append(f"Passed over {counted(self.unchanged, 'point')} at which infold had changed nothing.")
        if self.refusals:
            notes.append(f"The provider refused the full history at {counted(len(self.refusals), 'point')}.")
            notes.append(f"The first: {self.refusals[0]}")
        if self.spent:
            notes.append(f"The trial has cost {money(self.spent)} in all.")
        if self.stopped:
            notes.append(f"Stopped early: {self.stopped}. The same command goes on from here.")
        return notes


def as_json(report: Report) -> dict[str, Any]:
    difference = report.verdict.difference
    return {
        "points": len(report.outcomes),
        "unchanged": report.unchanged,
        "refused": report.refusals,
        "agree": {"infold": sum(report.with_infold()), "itself": sum(report.with_itself())},
        "identical": {
            "infold": sum(report.with_infold(steps.are_identical)),
            "itself": sum(report.with_itself(steps.are_identical)),
        },
        "difference": asdict(difference) if difference else None,
        "margin": report.margin,
        "verdict": str(report.verdict),
        "unfolds": report.unfolds,
        "differences": [_difference_json(each) for each in report.differences],
        "spent": report.spent,
        "stopped": report.stopped or None,
        "page": str(report.page),
    }


def _difference_json(outcome: Outcome) -> dict[str, Any]:
    taken = {"full": outcome.full, "full_again": outcome.full_again, "infold": outcome.folded}
    return {"path": outcome.point.source, "message": outcome.point.reply, **msgspec.to_builtins(taken)}


def show(report: Report, console: Console) -> None:
    console.print(terminal.table(report.table))
    for each in report.differences[:_MOST_DIFFERENCES]:
        terminal.say(console, f"{each.point.source}, message {each.point.reply}")
        for label, step in (("full", each.full), ("again", each.full_again), ("infold", each.folded)):
            terminal.say(console, f"  {label:<7}{' '.join(str(step).split())[:_STEP_CHARACTERS]}")
    if len(report.differences) > _MOST_DIFFERENCES:
        terminal.say(console, f"The page lists {len(report.differences) - _MOST_DIFFERENCES} more differences.")
    for line in (f"Verdict: {report.verdict}.", *report.notes, f"Page: {report.page}"):
        terminal.say(console, line)


def write(report: Report) -> None:
    pages.save(report.page, pages.render("next_steps.html", report=report))
    pages.save(report.folder / "report.json", json.dumps(as_json(report), indent=2))
