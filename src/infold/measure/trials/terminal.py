"""A report in the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from infold.measure.trials import wording
from infold.measure.trials.report import Report, solver
from infold.phrasing import plain

_MOST_DISAGREEMENTS = 8


def show(report: Report, console: Console) -> None:
    say(console, wording.title(report))
    console.print(table(wording.totals(report)))
    for compared in report.comparisons:
        console.print(table(wording.comparison(report, compared)))
        for pair in compared.disagreements[:_MOST_DISAGREEMENTS]:
            say(console, f"  Only {solver(pair).arm} solved {pair.arm.task}, in repeat {pair.arm.repeat}.")
        if len(compared.disagreements) > _MOST_DISAGREEMENTS:
            say(console, f"  The page lists {len(compared.disagreements) - _MOST_DISAGREEMENTS} more like these.")
    for line in (*wording.verdicts(report), wording.explanation(report), *report.notes, f"Page: {report.page}"):
        say(console, line)


def say(console: Console, line: str) -> None:
    console.print(plain(line), soft_wrap=True)


def table(rows: wording.Table) -> Table:
    headings, *body = rows
    drawn = Table(box=box.SIMPLE_HEAD)
    drawn.add_column(headings[0])
    for heading in headings[1:]:
        drawn.add_column(heading, justify="right")
    for row in body:
        drawn.add_row(*row)
    return drawn
