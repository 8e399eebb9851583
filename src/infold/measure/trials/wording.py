"""A report's tables and sentences, which the terminal and the page share."""

from infold.measure.money import money, spelled
from infold.measure.trials.intervals import CONFIDENCE, Interval
from infold.measure.trials.report import ArmTotals, Comparison, Report, totals_of
from infold.phrasing import counted

Table = list[tuple[str, ...]]  # The first row holds the headings.

_UNKNOWN = "unknown"


def title(report: Report) -> str:
    facts = report.facts
    return f"{facts.suite}: {counted(len(facts.tasks), 'task')}, {counted(facts.repeats, 'repeat')}, by {facts.agent}"


def totals(report: Report) -> Table:
    headings = ("Arm", "Runs", "Solved", "Cost", "Cost per solved", "Calls", "Unfolds", "Time")
    return [headings, *map(_totals_row, report.totals)]


def _totals_row(arm: ArmTotals) -> tuple[str, ...]:
    solved = f"{arm.solved} ({arm.solved / arm.runs:.0%})" if arm.runs else "0"
    per_solved = spelled(arm.cost_per_solved) if arm.solved else "none solved"
    counts = f"{arm.calls:,}", f"{arm.unfolds:,}"
    return arm.arm.name, str(arm.runs), solved, spelled(arm.cost), per_solved, *counts, duration(arm.seconds)


def comparison(report: Report, compared: Comparison) -> Table:
    against = f"{compared.arm.name} against {report.facts.arms[0].name}, {counted(compared.pairs, 'pair')}"
    return [
        (against, "Estimate", f"{CONFIDENCE:.0%} interval"),
        ("Success, in points", *in_points(compared.verdict.difference)),
        ("Cost, as a ratio", *_cells(compared.cost, ".2f")),
        ("Cost per solved task, as a ratio", *_cells(compared.cost_per_solved, ".2f")),
        ("Calls, as a ratio", *_cells(compared.calls, ".2f")),
        ("Time, as a ratio", *_cells(compared.seconds, ".2f")),
        ("More unfolds in a run", *_cells(compared.unfolds, "+.1f")),
    ]


def tasks(report: Report) -> Table:
    """For each task and arm: how many runs solved it, and what they cost together."""
    facts = report.facts
    rows = [("Task", *(arm.name for arm in facts.arms))]
    for task in facts.tasks:
        cells = []
        for arm in facts.arms:
            sums = totals_of(arm, [run for run in facts.runs if (run.task, run.arm) == (task, arm.name)])
            cells.append(f"{sums.solved} of {sums.runs}, {spelled(sums.cost)}" if sums.runs else "not run")
        rows.append((task, *cells))
    return rows


def in_points(interval: Interval | None) -> tuple[str, str]:
    return _cells(interval, "+.1f", scale=100)


def _cells(interval: Interval | None, form: str, scale: float = 1) -> tuple[str, str]:
    if interval is None:
        return _UNKNOWN, ""
    estimate = format(interval.estimate * scale, form)
    if interval.low is None or interval.high is None:
        return estimate, "too few runs"
    return estimate, f"{interval.low * scale:{form}} to {interval.high * scale:{form}}"


def verdicts(report: Report) -> list[str]:
    if len(report.comparisons) == 1:
        return [f"Verdict: {report.verdict}."]
    return [f"Verdict on {each.arm.name}: {each.verdict}." for each in report.comparisons]


def explanation(report: Report) -> str:
    sentences = [f"The margin is {report.facts.margin * 100:g} points of success."]
    if any(each.verdict.more_pairs for each in report.comparisons):
        sentences.append(f"Runs are counted for each arm: --repeats {report.repeats_needed} would give that many.")
    if report.facts.spent:
        sentences.append(f"The trial has cost {money(report.facts.spent)} in all.")
    return " ".join(sentences)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:,.0f} min"
