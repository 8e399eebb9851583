"""What both forms of `infold eval` share: the arms' settings, the results' folder, and consent to spend."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer
import typer.main

from infold import cli, settings
from infold.agents.trials.launcher import Wrapping
from infold.cli import common, usage, wrap
from infold.errors import InfoldError
from infold.measure.money import money
from infold.measure.trials import results
from infold.measure.trials.arms import Arm
from infold.measure.trials.budget import Budget
from infold.measure.trials.halting import INTERRUPTION, Halt
from infold.measure.trials.journal import Journal
from infold.measure.trials.verdict import Verdict
from infold.phrasing import plain
from infold.policy import prices
from infold.wire.model import digest

_WORSE, _INTERRUPTED = 1, 130  # Exit codes.


@dataclass(frozen=True)
class Terms:
    arms: Sequence[str]
    margin: float
    cap: float | None
    out: Path | None
    yes: bool
    as_json: bool

    def folder(self, *naming: str) -> Path:
        """The same command finds the same folder, and so goes on where it stopped."""
        if self.out:
            return self.out.absolute()
        return results.folder_in(settings.load().home) / digest(*naming)[:12]

    def budget(self, journal: Journal) -> Budget:
        return Budget(journal, self.cap, prices.chosen(settings.load().prices))

    def get_consent(self, plan: Sequence[str], budget: Budget) -> None:
        for line in plan:
            say(line)
        spent = f" {money(budget.spent)} is spent so far." if budget.spent else ""
        limit = "There is no cap; --max-cost sets one." if self.cap is None else f"It stops at ${self.cap:g}."
        say(f"Your provider bills every call. {limit}{spent}")
        if not self.yes:
            common.require_consent("Go on?", to="spend", otherwise="nothing was run")


def wrapping_of(arm: Arm) -> Wrapping:
    """`infold wrap` itself reads the arm's options, so they have its meaning and its defaults."""
    group: Any = typer.main.get_command(cli.build("wrap"))
    options = arm.options if arm.kind == "infold" else ()
    try:
        context = group.commands["wrap"].make_context("infold wrap", [*options, "--", "AGENT"], help_option_names=[])
        if context.params["arguments"]:
            raise InfoldError(f"{context.params['agent']!r} is no option of `infold wrap`")
        return Wrapping(wrap.settings_of(context), by_hook=context.params["via"] == "hook")
    except typer.TyperException as error:
        raise InfoldError(f"--arm {arm.name}: {usage.one_line(error)}. Arguments for the agent follow --") from None
    except InfoldError as error:
        raise InfoldError(f"--arm {arm.name}: {error}") from None


def exit_code(verdict: Verdict, halt: Halt | None) -> int:
    """Raises `InfoldError` for a trial that a fault has stopped."""
    if halt is INTERRUPTION:
        return _INTERRUPTED
    if halt and halt.is_fault:
        raise InfoldError(halt.why)
    return _WORSE if verdict.finding == "worse" else 0


def say(line: str) -> None:
    print(plain(line), file=sys.stderr, flush=True)
