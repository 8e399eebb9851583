"""Runs what a trial still lacks, several runs at a time, until all is done or something calls a halt."""

import asyncio
import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, mkdtemp

from msgspec.structs import replace

from infold.errors import InfoldError
from infold.measure.trials import halting, schedule, workspace
from infold.measure.trials.arms import Arm
from infold.measure.trials.attempt import Attempt, CannotRun, Launcher, Outage, OutOfBudget
from infold.measure.trials.budget import Budget
from infold.measure.trials.halting import Halt
from infold.measure.trials.journal import Journal, Run
from infold.measure.trials.meter import Meter
from infold.measure.trials.schedule import Job
from infold.measure.trials.suite import Suite, Task
from infold.measure.trials.workspace import Workspace
from infold.wire.model import digest

Tell = Callable[[Job, Run | str], None]  # A run has ended with this result, or was set aside for this reason.

_MOST_GIVEN_UP = 3  # Runs in a row.


@dataclass(frozen=True)
class Trial:
    suite: Suite
    arms: Sequence[Arm]
    repeats: int
    launcher: Launcher


class Runner:
    def __init__(self, trial: Trial, journal: Journal, budget: Budget) -> None:
        self.trial = trial
        self.budget = budget
        self.jobs = schedule.plan(trial.suite.tasks, trial.arms, trial.repeats)
        self.halt: Halt | None = None
        self._journal = journal
        # The agent is not to see the checks, nor what other runs did.
        self._hidden = {journal.folder.resolve(), *filter(None, [trial.suite.file])}
        self._fingerprints = {task: workspace.fingerprint(task, self._hidden) for task in trial.suite.tasks}
        self._runs = {job: run for job in self.jobs if (run := journal.get(self._key(job), Run))}
        self._workspaces: dict[Task, Workspace] = {}
        self._under_way = 0
        self._given_up = 0

    def finished(self) -> list[Run]:
        return [self._runs[job] for job in self.jobs if job in self._runs]

    def pending(self) -> list[Job]:
        return [job for job in self.jobs if job not in self._runs]

    def solved_from_the_start(self) -> list[str]:
        """The tasks whose check passes before the agent has done anything."""
        return [task.name for task in self.trial.suite.tasks if self._journal.get(self._fingerprints[task], bool)]

    async def run(self, parallel: int, tell: Tell) -> None:
        waiting = deque(self.pending())
        with TemporaryDirectory(prefix="infold-eval-", ignore_cleanup_errors=True) as scratch:
            for task in dict.fromkeys(job.task for job in waiting):
                await self._prepare(task, Path(mkdtemp(dir=scratch)))
            async with asyncio.TaskGroup() as workers:
                for _ in range(parallel):
                    workers.create_task(self._work(waiting, tell))

    async def _prepare(self, task: Task, scratch: Path) -> None:
        """Tries the task's setup and check, so that a fault in the last task shows before anything is spent."""
        log = scratch / "log"
        files = Workspace(self.trial.suite, task, scratch / "snapshot")
        await files.take_snapshot(self._hidden, log)
        self._workspaces[task] = files
        if self._journal.get(self._fingerprints[task], bool) is None:
            with TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as root:
                folder = await files.fresh_copy(Path(root), 1, log)
                self._journal.put(self._fingerprints[task], await files.passes(folder, 1, log))

    async def _work(self, waiting: deque[Job], tell: Tell) -> None:
        while waiting and not self._must_stop():
            job = waiting.popleft()
            self._under_way += 1
            try:
                await self._run_job(job, tell)
            except OutOfBudget:
                self._stop(self.budget.objection())
            except CannotRun as error:
                self._stop(f"task {job.task.name!r} cannot run in the arm {job.arm.name}: {error}", is_fault=True)
            except (InfoldError, OSError) as error:  # The runs under way are paid for, so they may finish.
                self._stop(str(error), is_fault=True)
            finally:
                self._under_way -= 1

    def _must_stop(self) -> bool:
        """A run that the cap would cut short is not begun, since it would be paid for twice."""
        if self.halt:
            return True
        costs = [run.dollars for run in self._runs.values() if run.dollars is not None]
        usual = fmean(costs) if costs else 0
        objection = self.budget.objection(expected=usual * (self._under_way + 1))
        # With others under way, only this worker retires. The last one decides from what they really cost.
        if objection and not self._under_way:
            self._stop(objection)
        return bool(objection)

    def _stop(self, why: str, is_fault: bool = False) -> None:
        self.halt = self.halt or Halt(why, is_fault)

    async def _run_job(self, job: Job, tell: Tell) -> None:
        outages = 0
        while True:
            try:
                run = await self._attempt(job)
            except Outage as outage:
                tell(job, str(outage))
                if outages == len(halting.PAUSES) or self.halt:
                    self._give_up(str(outage))
                    return
                await asyncio.sleep(halting.PAUSES[outages])
                outages += 1
            else:
                self._given_up = 0
                self._runs[job] = replace(run, set_aside=outages)
                self._journal.put(self._key(job), self._runs[job])
                tell(job, run)
                return

    def _give_up(self, outage: str) -> None:
        self._given_up += 1
        if self._given_up >= min(_MOST_GIVEN_UP, len(self.pending())):
            self._stop(f"{outage}, again and again", is_fault=True)

    async def _attempt(self, job: Job) -> Run:
        runs = self._journal.folder / "runs"
        runs.mkdir(exist_ok=True)
        label = re.sub(r"[^A-Za-z0-9]+", "-", f"{job.task.name[:40]} {job.arm.name} {job.repeat}")
        logs = Path(mkdtemp(prefix=f"{label}-", dir=runs))
        meter = Meter(self.budget)
        run = await Attempt(job, self._workspaces[job.task], self.trial.launcher, meter, logs).run()
        return replace(run, folder=f"runs/{logs.name}")

    def _key(self, job: Job) -> str:
        return digest(self._fingerprints[job.task], self.trial.launcher.identity(job.arm), str(job.repeat))
