"""Reports as text, Markdown, JSON and a web page."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from infold.measure.conformance.run import Curve, Loss, Report

_HEADINGS = ("Type", "Survival by round", "Verdict", "Cliff", "Final")
_LOSSES_SHOWN = 5
LEGEND = """\
Survival is the share of the planted rules, facts and goals that are still there after each round of compaction.
Verdict is for round 1. SILENT is good: over 90% survive. WARN is 50% to 90%, and FLAG is under 50%.
Cliff is the first round in which under 50% survive. A compactor with a cliff fails."""


def as_json(reports: Sequence[Report]) -> dict[str, Any]:
    def curve(one: Curve) -> dict[str, Any]:
        late = (one.cliff or 0) > 1
        return {**asdict(one), "verdict": one.verdict, "cliff": one.cliff, "late": late, "final": one.survival[-1]}

    entries = [
        {**asdict(report), "passed": report.passed, "types": {name: curve(one) for name, one in report.types.items()}}
        for report in reports
    ]
    return {"passed": all(report.passed for report in reports), "compactors": entries}


def as_text(report: Report, most: int | None = _LOSSES_SHOWN) -> str:
    rows = [_HEADINGS, *_rows(report)]
    widths = [max(len(row[column]) for row in rows) for column in range(len(_HEADINGS))]
    lines = [f"{report.compactor}: {_outcome(report)}"]
    lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += [f"  fault in {fault}" for fault in report.faults[:most]]
    lines += [f"  lost {_loss(loss)}" for loss in report.losses[:most]]
    if most and len(report.losses) > most:
        lines.append(f"  and {len(report.losses) - most} more lost: --json and --out list them all")
    return "\n".join(lines)


def as_markdown(reports: Sequence[Report]) -> str:
    lines = ["# What survives compaction"]
    for report in reports:
        lines += ["", f"## {_escaped(report.compactor)}", "", f"{_outcome(report).capitalize()}.", ""]
        lines += [f"| {' | '.join(row)} |" for row in (_HEADINGS, ["---"] * len(_HEADINGS), *_rows(report))]
        notes = [f"Fault in {fault}" for fault in report.faults]
        notes += [f"Lost {_loss(loss)}" for loss in report.losses]
        if notes:
            lines += ["", *(f"- {_escaped(note)}" for note in notes)]
    lines += ["", LEGEND]
    return "\n".join(lines) + "\n"


def as_html(reports: Sequence[Report]) -> str:
    import jinja2

    source = files(__package__).joinpath("report.html").read_text("utf-8")
    page = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(source)
    return page.render(reports=reports, outcome=_outcome, cliff=_cliff)


def _rows(report: Report) -> list[tuple[str, ...]]:
    return [
        (name, " ".join(f"{s:.0%}" for s in curve.survival), curve.verdict, _cliff(curve), f"{curve.survival[-1]:.0%}")
        for name, curve in report.types.items()
    ]


def _outcome(report: Report) -> str:
    sizes = f"{report.tokens_before:,} tokens to {report.tokens[-1]:,}, with a budget of {report.budget:,}"
    return f"{'passed' if report.passed else 'failed'}, {sizes}"


def _cliff(curve: Curve) -> str:
    if curve.cliff is None:
        return "none"
    return "round 1" if curve.cliff == 1 else f"round {curve.cliff} (late)"


def _loss(loss: Loss) -> str:
    return f'in round {loss.round}: "{loss.said}" ({loss.type}, planted {loss.planted}; {loss.probe}: {loss.why})'


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]|&#])", r"\\\1", " ".join(text.split()))
