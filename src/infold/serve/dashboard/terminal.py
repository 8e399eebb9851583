"""What `infold inspect` prints. Every line passes through `words.visible`, so stored escape codes do nothing."""

from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from infold.measure import stats
from infold.phrasing import counted
from infold.policy.ledger import Act, Row
from infold.serve.dashboard import words
from infold.serve.dashboard.lookup import Result

_SHOWN = 40  # Lines of each text.
_WIDEST = 400


def show(found: Result | Row | list[Row], console: Console, full: bool) -> None:
    if isinstance(found, Result):
        _result(found, console, full)
    elif isinstance(found, Row):
        _request(found, console)
    else:
        _conversation(found, console)


def _say(console: Console, *lines: str, style: str = "") -> None:
    text = "\n".join(words.visible(line).replace("\n", "\\n") for line in lines)
    console.print(Text(text, style), soft_wrap=True)


def _decision(act: Act, row: Row | None) -> str:
    sizes = f"{act.before:,} to {act.after:,}" if act.after < act.before else f"{act.before:,}"
    return "; ".join(
        filter(None, (f"{act.tool or 'Sent'}: {words.verdict(act)}", f"{sizes} tokens", words.reason(act, row)))
    )


def _result(result: Result, console: Console, full: bool) -> None:
    _say(console, f"Result {result.id}", style="bold")
    views = list(dict.fromkeys(choice.view for choice in result.choices if choice.view is not None))
    for choice in result.choices:
        act, row = choice.act, choice.row
        view = "" if choice.view is None else f" (view {views.index(choice.view) + 1})"
        _say(console, f"  {_decision(act, row)}{view}")
        if row:
            _say(console, f"    {words.when(row.time)}, request {row.id}, conversation {row.conversation}")
    for title, text in [("Original", result.original), *((f"View {n}", v) for n, v in enumerate(views, 1))]:
        if text is None:
            _say(console, "", words.NO_ORIGINAL)
        else:
            _say(console, "", f"{title}, {counted(len(words.lines(text)), 'line')}", style="bold")
            _say(console, *_numbered(words.lines(text), full))
    if not views and not any(words.verdict(choice.act) == "unchanged" for choice in result.choices):
        _say(console, "", words.NO_PIN)


def _numbered(lines: list[str], full: bool) -> Iterator[str]:
    for number, line in enumerate(lines if full else lines[:_SHOWN], 1):
        cut = not full and len(line) > _WIDEST
        yield f"{number:>5} | {line[:_WIDEST]}... (--full shows the rest)" if cut else f"{number:>5} | {line}"
    if not full and len(lines) > _SHOWN:
        yield f"  ... {counted(len(lines) - _SHOWN, 'more line')}, which --full shows"


def _money(*rows: Row) -> str:
    total = stats.totals(*rows)
    return f"Cost, measured: {words.amount(total.cost)}. Net saving, estimated: {words.amount(total.saved)}"


def _request(row: Row, console: Console) -> None:
    _say(console, f"Request {row.id}", style="bold")
    _say(console, f"{words.when(row.time)}, {row.model}, conversation {row.conversation}", _money(row))
    if usage := row.usage:
        tiers = f"{usage.read:,} read, {usage.write + usage.write_long:,} written, {usage.input:,} uncached"
        _say(console, f"Tokens, measured: {tiers}, {usage.output:,} output")
    for note in words.notes(row):
        _say(console, note)
    if row.gate and not any(act.aged for act in row.acts):
        _say(console, f"The gate: {row.gate}")
    for act in row.acts:
        _say(console, f"  {act.original} {_decision(act, row)}")


def _conversation(rows: list[Row], console: Console) -> None:
    _say(console, f"Conversation {rows[0].conversation}", style="bold")
    about = filter(None, (rows[-1].project, rows[-1].model, counted(len(rows), "call")))
    _say(console, ", ".join(about), _money(*rows))
    for number, row in enumerate(rows, 1):
        size = f"context {row.usage.prompt:,} tokens" if row.usage else f"context about {row.tokens_after:,} tokens"
        if row.baseline and row.purpose == "request":
            size += f" (without infold, about {row.baseline.prompt:,})"
        acts = (f"{act.original} {_decision(act, row)}" for act in row.acts)
        details = (f"       {line}" for line in (*words.notes(row), *acts))
        _say(console, f"{number:>5}  {words.when(row.time)}  {row.id}  {size}", *details)
