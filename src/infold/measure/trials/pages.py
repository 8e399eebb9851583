"""Writes a report as JSON and as a web page, with a further page for each run that the report points to."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from infold.measure.trials import attempt, wording
from infold.measure.trials.journal import Run
from infold.measure.trials.report import Report, as_json
from infold.measure.trials.seen import Shown

_LOG_CHARACTERS = 20_000
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("infold.measure.trials"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


def write(report: Report) -> None:
    folder = report.facts.folder
    arms = {arm.name: arm for arm in report.facts.arms}
    for run in _disputed(report):
        logs = folder / run.folder
        if logs.is_dir():
            page = render("run.html", run=run, arm=arms[run.arm], **_kept_in(logs))
            save(logs / "seen.html", page)
    save(report.page, render("report.html", report=report, wording=wording))
    save(folder / "report.json", json.dumps(as_json(report), indent=2))


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _disputed(report: Report) -> set[Run]:
    pairs = [pair for compared in report.comparisons for pair in compared.disagreements]
    return {run for pair in pairs for run in (pair.baseline, pair.arm)}


def _kept_in(logs: Path) -> dict[str, Any]:
    requests = []
    with suppress(OSError, msgspec.MsgspecError):  # The user may have cleared it away.
        requests = msgspec.json.decode((logs / attempt.SEEN).read_bytes(), type=list[Shown])
    return {
        "requests": requests,
        "agent": _end_of(logs / attempt.AGENT_LOG),
        "check": _end_of(logs / attempt.CHECK_LOG),
    }


def _end_of(log: Path) -> str:
    if not log.is_file():
        return ""
    return log.read_text(encoding="utf-8", errors="replace")[-_LOG_CHARACTERS:]


def save(file: Path, text: str) -> None:
    file.write_text(text, encoding="utf-8", errors="replace")
