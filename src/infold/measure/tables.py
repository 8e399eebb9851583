"""Tables for a terminal, as stats and replay show them. Names come from outside, and stay text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from infold.measure import switches
from infold.measure.bill import Bill, PrefixLine
from infold.measure.money import Amount, percent, spelled
from infold.phrasing import counted, plain

SHOWN = 14
_ENOUGH_TO_JUDGE = 100  # Requests. In fewer, even a tool that the user relies on may not have come up.
CLIENT_NAMES = {
    "claude-code": "Claude Code",
    "codex": "Codex",
    "copilot": "Copilot CLI",
    "gemini": "Gemini CLI",
    "opencode": "OpenCode",
    "pi": "pi",
    "qwen": "Qwen Code",
}


def table(
    console: Console, heads: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1, most: int = SHOWN
) -> None:
    """The first `left` columns are words, and the others figures. The last row is always shown."""
    lines = list(rows)
    if not lines:
        return
    if len(lines) > most + 1:
        lines[most - 1 : -1] = [[f"({len(lines) - most} more)"]]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for at, head in enumerate(heads):
        grid.add_column(Text(plain(head)), justify="left" if at < left else "right", overflow="fold")
    for line in lines:
        grid.add_row(*(Text(plain(cell)) for cell in line))
    console.print()
    console.print(grid)


def show_bill(console: Console, bill: Bill, title: str = "Where the bill goes") -> None:
    parts = [(part.name, spelled(part.cost), percent(part.share)) for part in bill.lines()]
    table(console, (title, "Cost", "Share"), parts, most=len(parts))
    by_client: dict[str, list[PrefixLine]] = defaultdict(list)
    for line in bill.prefix_lines():
        by_client[line.client].append(line)
    for client, lines in by_client.items():
        if any(line.key != "system" for line in lines):
            _show_prefix(console, client, lines)


def _show_prefix(console: Console, client: str, lines: list[PrefixLine]) -> None:
    title = f"The prefix of {CLIENT_NAMES[client]}" if client in CLIENT_NAMES else "The prefix"
    table(console, (title, "Tokens", "Uses", "Cost", "Share"), map(_prefix_row, lines))
    unused = [line for line in lines if line.switch]
    if not unused:
        return
    cost = Amount()
    for line in unused:
        cost.include(line.cost)
    requests = max(line.requests for line in unused)
    tokens = sum(line.tokens for line in unused)
    advice = switches.advice(client, [line.key for line in unused])
    period = counted(requests, "request")
    names = ", ".join(line.name for line in unused)
    console.print("", Text(plain(f"Never used in {period}: {names}.")), sep="\n")
    console.print(Text(f"That is {tokens:,} tokens of each request, which cost {spelled(cost)} in all."))
    if requests < _ENOUGH_TO_JUDGE:
        console.print(Text("The requests are too few to judge by. Leave out only what you know you do not need."))
    # On one line however narrow the terminal is, so that it can be copied.
    console.print(Text(plain(f"To leave that out, set {advice}")), soft_wrap=True)


def _prefix_row(line: PrefixLine) -> tuple[str, ...]:
    uses = "" if line.uses is None else f"{line.uses:,}"
    return line.name, f"{line.tokens:,}", uses, spelled(line.cost), percent(line.share)
