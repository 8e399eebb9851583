"""A run's result as JSON, and for a terminal."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from infold.learn.lessons import Lesson, Loop, Outcome
from infold.learn.quoting import clean
from infold.learn.run import Result
from infold.learn.waste import Waste
from infold.phrasing import counted, plain

_SHOWN = 15
_DIFF_STYLES = {"+": "green", "-": "red"}
_LEFT_OUT = {
    "over-cap": "over the block's cap (--max-tokens)",
    "other-client": "about another client's tools (--target AGENTS.md or GEMINI.md)",
    "removed": "removed from the file earlier",
}


def as_json(result: Result) -> dict[str, Any]:
    return {
        **result.tally.as_json(),
        "unknown_records": result.tally.unknown.total(),
        "conversations": result.study.conversations,
        "loops": [_loop(loop) for loop in result.study.loops()],
        "lessons": [_lesson(lesson) | {"state": result.states[lesson.id]} for lesson in result.lessons],
        "weak_lessons": [_lesson(lesson) | {"reason": reason} for lesson, reason in result.weak],
        "applied_rules": [_outcome(outcome) for outcome in result.study.outcomes],
        "target": str(result.target),
        "diff": result.diff,
        "written": result.written,
        "wording_error": result.wording_error or None,
    }


def _loop(loop: Loop) -> dict[str, Any]:
    return {
        "kind": loop.kind,
        "signature": loop.signature,
        "occurrences": loop.evidence.count,
        **_waste(loop.waste),
        "conversation": loop.evidence.conversation,
        "path": loop.evidence.path,
        "lesson": loop.lesson,
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    return {
        "id": outcome.applied.id,
        "rule": outcome.applied.text,
        "status": outcome.status,
        "conversations_since": outcome.conversations,
        "recurrences": outcome.recurrences,
        "wasted_tokens": outcome.waste.tokens,
        "retire": outcome.retire,
    }


def _lesson(lesson: Lesson) -> dict[str, Any]:
    return {
        "id": lesson.id,
        "kind": lesson.kind,
        "rule": lesson.rule,
        "confidence": lesson.confidence,
        "occurrences": lesson.occurrences,
        "conversations": lesson.conversations,
        **_waste(lesson.waste),
        "evidence": [asdict(evidence) for evidence in lesson.evidence],
    }


def _waste(waste: Waste) -> dict[str, Any]:
    return {
        "wasted_tokens": waste.tokens,
        "wasted_dollars": None if waste.dollars is None else round(waste.dollars, 6),
        "waste": {
            "output_tokens": waste.output,
            "resent_tokens": waste.resent,
            "carried_tokens": waste.carried,
            "model_calls": round(waste.model_calls, 2),
        },
    }


def show(result: Result, console: Console) -> None:
    """The console must have markup and emoji codes off: rules quote the user's commands."""
    study = result.study
    console.print(
        f"Read {counted(study.conversations, 'conversation')} in {counted(result.tally.files_read, 'file')}, "
        f"skipped {len(result.tally.skipped)}: {counted(len(study.loops()), 'loop')}, "
        f"{counted(len(result.lessons), 'lesson')}."
    )
    if result.lessons:
        console.print()
        console.print(_lessons(result))
    if len(result.lessons) > _SHOWN:
        console.print(f"... and {counted(len(result.lessons) - _SHOWN, 'smaller one')}, which --json lists.")
    if study.outcomes:
        console.print("\nRules applied earlier", style="bold")
    for outcome in study.outcomes:
        console.print(f"- {plain(outcome.applied.text)}\n  {_verdict(outcome)}", soft_wrap=True)
    console.print()
    if result.diff:
        for line in result.diff.split("\n"):
            console.print(line, style=_DIFF_STYLES.get(line[:1]), soft_wrap=True)
    _show_left_out(result, console)
    if result.written:
        console.print(f"Wrote {result.target}.", soft_wrap=True)
    elif result.diff:
        console.print("Nothing was written. Add --apply to make this change.")
    else:
        console.print("Nothing to write.")


def _show_left_out(result: Result, console: Console) -> None:
    states = Counter(result.states[lesson.id] for lesson in result.lessons)
    for state, why in _LEFT_OUT.items():
        if states[state]:
            console.print(f"Left out: {counted(states[state], 'lesson')} {why}.")
    for reason, count in Counter(reason for _, reason in result.weak).items():
        console.print(f"Not worth a rule, since {reason}: {counted(count, 'finding')}, which --json lists.")


def _lessons(result: Result) -> Table:
    table = Table(box=None, pad_edge=False)
    for heading in ("Wasted tokens", "Cost", "Calls", "Confidence"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column("Lesson", overflow="fold")
    for lesson in result.lessons[:_SHOWN]:
        text = Text.assemble(lesson.rule, "\n", (_origin(lesson, result.states[lesson.id]), "dim"))
        cost = _cost(lesson.waste.dollars)
        table.add_row(f"{lesson.waste.tokens:,}", cost, str(lesson.occurrences), f"{lesson.confidence:.2f}", text)
    return table


def _origin(lesson: Lesson, state: str) -> str:
    text = f"Topic: {lesson.kind}. Seen in {clean(lesson.evidence[0].conversation)}"
    if lesson.conversations > 1:
        text += f" and {lesson.conversations - 1} more"
    if state == "other-client":
        text += f"; only for {lesson.client}"
    return text


def _cost(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 0.005 else "<$0.01"


def _verdict(outcome: Outcome) -> str:
    since = f"{counted(outcome.conversations, 'conversation')} since"
    if outcome.recurrences:
        return f"Did not hold: recurred in {outcome.recurrences} of {since}, wasting {outcome.waste.tokens:,} tokens."
    if outcome.retire:
        return f"Its subject never came up in {since}. Retire it with --retire."
    return f"Held in {since}." if outcome.conversations else "Untested: no conversation since."
