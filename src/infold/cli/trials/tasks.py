"""`infold eval SUITE`."""

import asyncio
import logging
import re
import signal
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from infold import charsets
from infold.agents.trials.headless import AgentCommand
from infold.agents.trials.launcher import AgentLauncher
from infold.cli import common
from infold.cli.trials.terms import Terms, exit_code, say, wrapping_of
from infold.errors import InfoldError, why_unreadable
from infold.measure.money import Amount, money, spelled
from infold.measure.trials import arms, pages, report, starter, suite, terminal, wording
from infold.measure.trials.halting import INTERRUPTION, Halt
from infold.measure.trials.journal import Journal, Run
from infold.measure.trials.runner import Runner, Tell, Trial
from infold.measure.trials.schedule import Job
from infold.measure.trials.suite import Suite
from infold.phrasing import counted

_PERMISSIONS = (
    "The agent, and each task's setup and check, run on this machine with your permissions. "
    "Each run has a fresh copy of its folder, which is no sandbox. infold adds no permission to the agent's own."
)


def on_tasks(path: Path, only: Sequence[str], agent: str, repeats: int, parallel: int, terms: Terms) -> int:
    """Gives the exit code."""
    tasks = _chosen(_load(path), only)
    compared = arms.parse_all(terms.arms)
    launcher = AgentLauncher(AgentCommand.parse(agent), {arm: wrapping_of(arm) for arm in compared})
    trial = Trial(tasks, compared, repeats, launcher)
    _log_each_warning_once()
    with closing(Journal(terms.folder(str(tasks.file), agent))) as journal:
        runner = Runner(trial, journal, terms.budget(journal))
        halt = None
        if runner.pending():
            terms.get_consent(_plan(runner, journal.folder), runner.budget)
            halt = _run(runner, parallel)
        else:
            say(f"All these runs are already in {journal.folder}. Name another folder with --out to run them anew.")
        facts = report.Facts(
            suite=tasks.name,
            agent=arms.without_secrets(agent),
            tasks=[task.name for task in tasks.tasks],
            arms=compared,
            repeats=repeats,
            margin=terms.margin,
            runs=runner.finished(),
            spent=runner.budget.spent,
            folder=journal.folder,
            stopped=halt.why if halt else "",
            solved_from_the_start=runner.solved_from_the_start(),
        )
    results = report.build(facts)
    pages.write(results)
    if terms.as_json:
        common.print_json(report.as_json(results))
    elif facts.runs or not (halt and halt.is_fault):
        terminal.show(results, common.console())
    return exit_code(results.verdict, halt)


def _log_each_warning_once() -> None:
    """Every run has a proxy of its own, and all of them have the same to say."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        # Messages that differ only in their numbers count as one.
        gist = re.sub(r"[\d,]+", "", record.getMessage())
        if gist in said:
            return False
        said.add(gist)
        return True

    handler = logging.StreamHandler()
    handler.addFilter(is_new)
    logging.basicConfig(format="infold: %(message)s", level=logging.WARNING, handlers=[handler])


def _load(path: Path) -> Suite:
    if str(path) == starter.NAME and not path.is_file():
        return starter.suite()
    try:
        text = charsets.decode(common.read_bytes(path))
    except UnicodeDecodeError as error:
        raise InfoldError(f"{path}: {why_unreadable(error)}") from None
    return suite.parse(text, path)


def _chosen(whole: Suite, patterns: Sequence[str]) -> Suite:
    if not patterns:
        return whole
    names = [task.name for task in whole.tasks]
    wanted = set()
    for pattern in patterns:
        matches = {name for name in names if name == pattern or fnmatchcase(name, pattern)}
        if not matches:
            raise InfoldError(f"--task: no task is named {pattern!r}. There are {', '.join(names)}")
        wanted |= matches
    return replace(whole, tasks=tuple(task for task in whole.tasks if task.name in wanted))


def _plan(runner: Runner, folder: Path) -> list[str]:
    trial = runner.trial
    sizes = counted(len(trial.suite.tasks), "task"), counted(len(trial.arms), "arm"), counted(trial.repeats, "repeat")
    lines = [f"{counted(len(runner.pending()), 'run')} to make, for {', '.join(sizes)}."]
    lines += [f"  {arm.name}: {arm.description}" for arm in trial.arms]
    if done := len(runner.finished()):
        lines.append(f"Runs that are done already, and are not made again: {done:,}.")
    return [*lines, f"Results, with all that the model is shown, are kept in {folder}.", _PERMISSIONS]


def _run(runner: Runner, parallel: int) -> Halt | None:
    total = len(runner.jobs)
    with common.progress() as bar:
        done = len(runner.finished())
        line = bar.add_task("Running", total=total, completed=done)

        def tell(job: Job, outcome: Run | str) -> None:
            nonlocal done
            if isinstance(outcome, Run):
                done += 1
            say(f"[{done}/{total}] {job.task.name}, repeat {job.repeat}, {job.arm.name}: {_described(outcome)}")
            bar.update(line, completed=done, description=f"{money(runner.budget.spent)} spent")

        try:
            asyncio.run(_until_terminated(runner, parallel, tell))
        except (KeyboardInterrupt, asyncio.CancelledError):
            return INTERRUPTION
    return runner.halt


async def _until_terminated(runner: Runner, parallel: int, tell: Tell) -> None:
    """Agents have sessions of their own, so no signal reaches them. They end when this task is cancelled."""
    work = asyncio.create_task(runner.run(parallel, tell))
    with suppress(NotImplementedError, AttributeError):  # Windows has only Ctrl+C.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, work.cancel)
    await work


def _described(outcome: Run | str) -> str:
    if isinstance(outcome, str):
        return f"set aside, since {outcome}"
    ending = "solved" if outcome.solved else "failed"
    if outcome.timed_out:
        ending = "ran out of time"
    cost = spelled(Amount(outcome.weighted, outcome.dollars))
    return f"{ending}, {counted(outcome.calls, 'call')}, {wording.duration(outcome.seconds)}, cost {cost}"
