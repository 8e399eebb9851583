"""One attempt at a run: a fresh copy, the agent's turns, then the check."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import msgspec

from infold.measure.trials import processes
from infold.measure.trials.arms import Arm
from infold.measure.trials.journal import Run
from infold.measure.trials.meter import Meter
from infold.measure.trials.schedule import Job
from infold.measure.trials.workspace import Workspace

TakeTurn = Callable[[int, str], Awaitable[int]]  # From a turn's number and prompt to the agent's exit code.

AGENT_LOG, SETUP_LOG, CHECK_LOG, SEEN = "agent.log", "setup.log", "check.log", "seen.json"
_BEFORE_THE_TAG = 100  # Tokens. A local server caches even the few that its chat template begins with.


class Launcher(Protocol):
    """Starts agents and proxies, which this package knows nothing about."""

    @property
    def must_call_a_model(self) -> bool:
        """Whether a run that ends well with no model call must have gone around the meter."""

    def identity(self, arm: Arm) -> str:
        """Changes when the agent or the arm's settings do."""

    def session(self, arm: Arm, folder: Path, meter: Meter, log: Path) -> AbstractAsyncContextManager[TakeTurn]:
        """One conversation of the agent in `folder`, with every model call going through `meter`."""


class SetAside(Exception):
    """The attempt says nothing about its arm. The message says why."""


class Outage(SetAside):
    """Another attempt may go better."""


class CannotRun(SetAside):
    """No attempt will go better until the user has mended something."""


class OutOfBudget(SetAside):
    pass


@dataclass(frozen=True)
class Attempt:
    job: Job
    workspace: Workspace
    launcher: Launcher
    meter: Meter
    logs: Path

    async def run(self) -> Run:
        """Raises `SetAside`."""
        job = self.job
        with TemporaryDirectory(prefix="infold-eval-", ignore_cleanup_errors=True) as scratch:
            folder = await self.workspace.fresh_copy(Path(scratch).resolve(), job.repeat, self.logs / SETUP_LOG)
            try:
                async with self.launcher.session(job.arm, folder, self.meter, self.logs / AGENT_LOG) as take_turn:
                    began = time.monotonic()
                    in_time = await self._supervise(take_turn)
                    seconds = time.monotonic() - began
            finally:
                (self.logs / SEEN).write_bytes(msgspec.json.encode(self.meter.seen.requests))
            solved = in_time and await self.workspace.passes(folder, job.repeat, self.logs / CHECK_LOG)
        return self._result(solved, not in_time, seconds)

    async def _supervise(self, take_turn: TakeTurn) -> bool:
        """Whether the agent finished within the task's time limit."""
        timeout = self.job.task.timeout
        turns = asyncio.create_task(self._take_turns(take_turn))
        halted = asyncio.create_task(self.meter.halted.wait())
        try:
            await asyncio.wait([turns, halted], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            if self.meter.halted.is_set():
                raise OutOfBudget
            if turns.done():
                turns.result()
                return True
            if outage := self.meter.outage(timeout):
                raise Outage(outage)
            return False
        finally:
            turns.cancel()
            halted.cancel()
            await asyncio.gather(turns, halted, return_exceptions=True)

    async def _take_turns(self, take_turn: TakeTurn) -> None:
        for number, prompt in enumerate(self.job.task.prompts, start=1):
            code = await take_turn(number, prompt)
            self._require_a_fair_chance(code)
            if code != 0:  # Later prompts build on this one. The check still judges what was done.
                return

    def _require_a_fair_chance(self, code: int) -> None:
        if denial := self.meter.denial():
            raise CannotRun(f"{denial}: {self._last_words()}")
        if outage := self.meter.outage():
            raise Outage(outage)
        if not self.meter.calls and (code != 0 or self.launcher.must_call_a_model):
            raise CannotRun(f"the agent ended with code {code}, and no model call arrived: {self._last_words()}")

    def _last_words(self) -> str:
        return processes.last_words(self.logs / AGENT_LOG)

    def _result(self, solved: bool, timed_out: bool, seconds: float) -> Run:
        meter = self.meter
        answered = [call for call in meter.calls if call.generates and 200 <= call.status < 300]
        first_usage = next((call.usage for call in meter.calls if call.usage), None)
        return Run(
            task=self.job.task.name,
            arm=self.job.arm.name,
            repeat=self.job.repeat,
            solved=solved,
            timed_out=timed_out,
            seconds=seconds,
            calls=len(answered),
            unfolds=len(meter.seen.fetches),
            dollars=meter.cost.dollars if meter.is_priced else None,
            weighted=meter.cost.weighted,
            unmetered=meter.unmetered,
            began_warm=first_usage is not None and first_usage.read > _BEFORE_THE_TAG,
            models=tuple(sorted({call.model for call in answered})),
        )
