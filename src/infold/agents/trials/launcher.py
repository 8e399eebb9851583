"""Starts the agent for one run of a trial, as `infold wrap` would, with a store and listeners of the run's own."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from infold import __version__
from infold.agents import wrap
from infold.agents.launch import split_base
from infold.agents.summary import Summary
from infold.agents.trials import other_proxy, tap
from infold.agents.trials.headless import AgentCommand, Conversation
from infold.errors import InfoldError
from infold.measure.trials import processes
from infold.measure.trials.arms import Arm
from infold.measure.trials.attempt import TakeTurn
from infold.measure.trials.meter import Meter
from infold.settings import Settings

# These would lead the unfold tool to the user's own store.
_SHARED_STORE = ("INFOLD_STORE", "INFOLD_TENANT", "INFOLD_TOKENS", "INFOLD_CONFIG")


@dataclass(frozen=True)
class Wrapping:
    """What an arm's options of `infold wrap` come to."""

    settings: Settings
    by_hook: bool = False


class AgentLauncher:
    def __init__(self, command: AgentCommand, wrappings: Mapping[Arm, Wrapping]) -> None:
        self._command = command
        self._wrappings = wrappings
        self._agents = {
            arm: wrap.find(command.program, each.by_hook, each.settings.agents) for arm, each in wrappings.items()
        }
        for arm in wrappings:
            if arm.kind == "url":
                _require_url(arm)

    @property
    def must_call_a_model(self) -> bool:
        return self._command.headless is not None

    def identity(self, arm: Arm) -> str:
        command, folding = self._command, None
        if arm.kind == "infold":
            # A test server's port or a new price does not make it another experiment.
            apart = dict.fromkeys(("upstream", "anthropic_upstream", "openai_upstream", "gemini_upstream", "prices"))
            folding = __version__, vars(self._wrappings[arm].settings) | apart
        return repr((command.program, command.arguments, command.script, arm, folding))

    @asynccontextmanager
    async def session(self, arm: Arm, folder: Path, meter: Meter, log: Path) -> AsyncIterator[TakeTurn]:
        async with AsyncExitStack() as ending:
            private = Path(ending.enter_context(TemporaryDirectory(prefix="infold-", ignore_cleanup_errors=True)))
            settings = replace(
                self._wrappings[arm].settings, home=private / "home", store=None, tenant="", host="127.0.0.1", tokens=()
            )

            async def in_front_of(origin: str) -> str:
                upstream = arm.options[0] if arm.kind == "url" else origin
                routed = wrap.only_to(upstream, settings) if upstream else settings
                url = await listeners.enter_async_context(tap.listening(routed, meter))
                if arm.kind == "program":
                    proxy = other_proxy.running(arm.options, url, log.with_name("proxy.log"))
                    url = await listeners.enter_async_context(proxy)
                return url

            # Entered first so that it ends last: infold's proxy may still have a call under way.
            listeners = await ending.enter_async_context(AsyncExitStack())
            env = {name: value for name, value in os.environ.items() if name not in _SHARED_STORE}
            around = wrap.Surroundings(folder, env, private / "no-settings", in_front_of, folds=arm.kind == "infold")
            agent, program = self._agents[arm]
            program = os.path.abspath(program)  # noqa: PTH100 (resolving would leave a virtual environment)
            arguments = [*self._command.arguments, *arm.agent_arguments]
            launch = await ending.enter_async_context(
                wrap.prepared(agent, program, arguments, settings, Summary(), around)
            )
            log.write_text("".join(f"infold: {note}\n" for note in launch.notes), encoding="utf-8")
            conversation = Conversation(str(uuid4()), log)
            memory = private / "agent"
            memory.mkdir()

            async def take_turn(number: int, prompt: str) -> int:
                command = [launch.program, *launch.args, *self._turn_arguments(number, conversation)]
                told = {"INFOLD_TURN": str(number), "INFOLD_RUN_DIR": str(memory)}
                return await processes.run(command, folder, launch.env | told, log, prompt)

            yield take_turn

    def _turn_arguments(self, number: int, conversation: Conversation) -> list[str]:
        headless = self._command.headless
        if headless is None:
            return []
        return headless.first(conversation) if number == 1 else headless.later(conversation)


def _require_url(arm: Arm) -> None:
    try:
        split_base(arm.options[0])
    except InfoldError:
        raise InfoldError(f"--arm {arm.name}: the proxy's URL is not valid") from None
