"""What `infold inspect` prints. Every line passes through `words.visible`, so stored escape codes do nothing."""

import re
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from infold.measure import stats
from infold.phrasing import counted
from infold.policy.ledger import Row
from infold.policy.prices import PriceOf
from infold.serve.dashboard import conversations, decisions, lookup, notices, words
from infold.serve.dashboard.decisions import Decided
from infold.serve.dashboard.notices import Notice
from infold.store import Store

_SHOWN = 40  # Lines of each text.
_WIDEST = 400
_EXPLAINED = ("lossless", "omits", "aged", "gain", "weighted tokens", "checkpoint")


class Printer:
    def __init__(self, store: Store, price_of: PriceOf, console: Console, full: bool) -> None:
        self._store = store
        self._price_of = price_of
        self._console = console
        self._full = full
        self._terms_used: set[str] = set()

    def show(self, found: lookup.Found) -> None:
        if isinstance(found, lookup.Result):
            self._result(found)
        elif isinstance(found, lookup.Replacement):
            self._checkpoint(found)
        elif isinstance(found, Row):
            self._request(found)
        else:
            self._conversation(found)
        explanations = [f"{term}: {words.TERMS[term]}" for term in _EXPLAINED if term in self._terms_used]
        if explanations:
            self._print("", *explanations, style="dim")

    def _result(self, result: lookup.Result) -> None:
        self._print(f"Result {result.id}", style="bold")
        views = list(dict.fromkeys(each.view for each in result.decided if each.view is not None))
        for each in result.decided:
            which = "" if each.view is None else f" (view {views.index(each.view) + 1}, below)"
            self._say(f"  {_decision(each)}{which}")
            if each.row:
                row = each.row
                self._say(f"    {words.when(row.time)}, request {row.id}, conversation {row.conversation}")
            elif each.time:
                self._say(f"    {words.when(each.time)}, by a {words.LONE}, or `infold fold`")
        self._text("Original", result.original, words.NO_ORIGINAL)
        for number, view in enumerate(views, 1):
            is_asked_for = len(views) > 1 and result.chosen and result.chosen.view == view
            self._text(f"View {number} (the latest that matches)" if is_asked_for else f"View {number}", view)
        went_unchanged = any(words.verdict(each.act) == "unchanged" for each in result.decided)
        if not views and not went_unchanged:
            self._print("", words.NO_PIN)

    def _checkpoint(self, replacement: lookup.Replacement) -> None:
        self._print(f"Checkpoint {replacement.id}", style="bold")
        row = replacement.row
        if row:
            self._say(f"{words.when(row.time)}, request {row.id}, conversation {row.conversation}")
        self._say(f"{words.checkpoint(replacement.sizes)}.", f"Why: {words.gate(replacement.checkpoint.reason)}")
        if replacement.is_withdrawn:
            self._say(words.WITHDRAWN)
        elif row:
            self._notices(notices.of_request(row))
        self._text("The record", replacement.checkpoint.text)
        self._text("What it replaced", replacement.history, words.NO_HISTORY)

    def _request(self, row: Row) -> None:
        self._print(f"Request {row.id}", style="bold")
        self._say(f"{words.when(row.time)}, {row.model}, conversation {row.conversation}", self._money(row))
        if row.usage:
            usage = row.usage
            tiers = f"{usage.read:,} read, {usage.write + usage.write_long:,} written, {usage.input:,} uncached"
            self._say(f"Tokens, measured: {tiers}, {usage.output:,} output")
        self._say(*words.notes(row), *_checkpoint_lines(row))
        self._notices(notices.of_request(row))
        if row.gate and not any(act.aged for act in row.acts):
            self._say(f"Old history: {words.gate(row.gate)}")
        self._say(*(f"  {line}" for line in self._decisions(row)))

    def _conversation(self, rows: list[Row]) -> None:
        about = conversations.of(rows, stats.totals(*rows, price_of=self._price_of))
        self._print(f"Conversation {about.id}", style="bold")
        self._print(*self._store.titles([about.id]).values())
        facts = [about.project, about.model, counted(len(rows), "call")]
        if about.checkpoints:
            facts.append(counted(len(about.checkpoints), "checkpoint"))
        self._say(", ".join(filter(None, facts)), self._money(*rows))
        self._notices(about.notices)
        checkpointed = {row.id for row in conversations.first_calls_after_checkpoints(rows).values()}
        for number, row in enumerate(rows, 1):
            self._say(f"{number:>5}  {words.when(row.time)}  {row.id}  {_context(row)}")
            details = words.notes(row) + self._decisions(row)
            if row.id in checkpointed:
                details += _checkpoint_lines(row)
            self._say(*(f"       {line}" for line in details))

    def _decisions(self, row: Row) -> list[str]:
        decided = decisions.with_pins(self._store, decisions.of_rows([row]))
        return [f"{each.act.original} {_decision(each)}" for each in decided]

    def _money(self, *rows: Row) -> str:
        total = stats.totals(*rows, price_of=self._price_of)
        return f"Cost, measured: {words.amount(total.cost)}. Net saving, estimated: {words.amount(total.saved)}"

    def _notices(self, every: Iterable[Notice]) -> None:
        for notice in every:
            self._print(f"{notice.says} {notice.advice}".strip(), style="yellow")

    def _text(self, title: str, text: str | None, if_missing: str = "") -> None:
        if text is None:
            self._print("", if_missing)
            return
        lines = words.lines(text)
        self._print("", f"{title}, {counted(len(lines), 'line')}", style="bold")
        shown = lines if self._full else [_cut(line) for line in lines[:_SHOWN]]
        self._print(*(f"{number:>5} | {line}" for number, line in enumerate(shown, 1)))
        if len(shown) < len(lines):
            self._print(f"  ... {counted(len(lines) - len(shown), 'more line')}, which --full shows")

    def _say(self, *lines: str) -> None:
        """Prints infold's own words, and notes which of them need explaining at the end."""
        for line in lines:
            self._terms_used.update(term for term in _EXPLAINED if re.search(rf"\b{term}s?\b", line.lower()))
        self._print(*lines)

    def _print(self, *lines: str, style: str = "") -> None:
        if lines:
            text = "\n".join(words.visible(line).replace("\n", "\\n") for line in lines)
            self._console.print(Text(text, style), soft_wrap=True)


def _decision(decided: Decided) -> str:
    act = decided.act
    sizes = f"{act.before:,} to {act.after:,}" if act.after < act.before else f"{act.before:,}"
    parts = f"{act.tool or 'Result'}: {words.verdict(act)}", f"{sizes} tokens", words.reason(act, decided.row)
    return "; ".join(filter(None, (*parts, decided.subject)))


def _checkpoint_lines(row: Row) -> list[str]:
    if row.checkpoint is None:
        return []
    return [
        f"Checkpoint: {words.checkpoint(row.checkpoint)}.",
        f"`infold inspect {row.checkpoint.key}` shows the record and what it replaced.",
    ]


def _context(row: Row) -> str:
    if row.usage is None:
        return f"context about {row.tokens_after:,} tokens"
    said = f"context {row.usage.prompt:,} tokens"
    if row.baseline and row.purpose == "request":
        said += f" (without infold, about {row.baseline.prompt:,})"
    return said


def _cut(line: str) -> str:
    return f"{line[:_WIDEST]}... (--full shows the rest)" if len(line) > _WIDEST else line
