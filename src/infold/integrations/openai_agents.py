"""The OpenAI Agents SDK: import `Runner` from here instead of from `agents`."""

import asyncio
import copy
import inspect
import json
from dataclasses import replace
from functools import partial
from typing import Any

from infold import settings
from infold.integrations import adapting
from infold.integrations.host import faults
from infold.library import objects, tool
from infold.runtime.flight import Flight
from infold.wire import base, formats
from infold.wire.model import Answer

with adapting.needing("openai-agents"):
    import agents
    from agents.models import get_default_model

__all__ = ["Runner"]


async def _unfold(context: Any, arguments: str) -> str:
    given = base.call("", "", arguments).arguments
    return await asyncio.to_thread(adapting.unfold, **given)


_UNFOLD = agents.FunctionTool(
    tool.NAME, tool.DESCRIPTION, copy.deepcopy(tool.SCHEMA), _unfold, strict_json_schema=False
)


class Runner(agents.Runner):
    """Folds what the model is sent, and adds the unfold tool to the agent and to those that it can hand off to."""

    @classmethod
    async def run(cls, starting_agent: Any, input: Any, **options: Any) -> Any:
        return await super().run(starting_agent, input, **_joined(starting_agent, options))

    @classmethod
    def run_sync(cls, starting_agent: Any, input: Any, **options: Any) -> Any:
        return super().run_sync(starting_agent, input, **_joined(starting_agent, options))

    @classmethod
    def run_streamed(cls, starting_agent: Any, input: Any, *more: Any, **options: Any) -> Any:
        names_of_more = list(inspect.signature(super().run_streamed).parameters)[2:]
        options |= zip(names_of_more, more, strict=False)
        return super().run_streamed(starting_agent, input, **_joined(starting_agent, options))


def _joined(agent: Any, options: dict[str, Any]) -> dict[str, Any]:
    settings.load()
    _equip(agent, set())
    run = _Run(options)
    return options | {"hooks": run, "run_config": replace(run.config, call_model_input_filter=run.fold)}


def _equip(agent: Any, seen: set[int]) -> None:
    """In place, since handoffs and saved runs know an agent by its identity."""
    if not isinstance(agent, agents.Agent) or id(agent) in seen:
        return
    seen.add(id(agent))
    # Where any tool's output ends the run, an unfolded page would become the agent's answer.
    if agent.tool_use_behavior != "stop_on_first_tool" and not any(_is_unfold(each) for each in agent.tools):
        agent.tools = [*agent.tools, _UNFOLD]
    for handoff in agent.handoffs:
        target = getattr(handoff, "_agent_ref", None)
        _equip(target() if target else handoff, seen)


def _is_unfold(each: Any) -> bool:
    return isinstance(each, agents.FunctionTool) and each.name == tool.NAME


class _Run(agents.RunHooks[Any]):
    """One run's input filter and hooks, around the caller's own."""

    def __init__(self, options: dict[str, Any]) -> None:
        config = options.get("run_config") or {}
        self.config = agents.RunConfig(**config) if isinstance(config, dict) else config
        self._theirs = options.get("hooks") or agents.RunHooks()
        for name in dir(agents.RunHooks):
            if name.startswith("on_") and name != "on_llm_end":
                setattr(self, name, getattr(self._theirs, name))
        self._conversation = options.get("conversation_id")
        self._follows = options.get("previous_response_id")
        self._chained = bool(self._follows or options.get("auto_previous_response_id"))
        self._flights: dict[int, Flight | None] = {}

    async def fold(self, call: Any) -> Any:
        data = call.model_data
        if theirs := self.config.call_model_input_filter:
            data = theirs(call)
            if inspect.isawaitable(data):
                data = await data
        with faults.contained("adapter"):
            request = self._request(call.agent, data)
            folded, self._flights[id(call.agent)] = await asyncio.to_thread(adapting.fold, formats.RESPONSES, request)
            return replace(data, input=folded["input"])
        return data

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self._follows = response.response_id if self._chained else None
        if flight := self._flights.pop(id(agent), None):
            flight.land(partial(_answer, response))
        await self._theirs.on_llm_end(context, agent, response)

    def _request(self, agent: Any, data: Any) -> dict[str, Any]:
        model = self.config.model or agent.model or get_default_model()
        chosen = agent.model_settings.resolve(self.config.model_settings)
        functions = [each for each in agent.tools if isinstance(each, agents.FunctionTool) and each.is_enabled is True]
        return {
            "model": model if isinstance(model, str) else str(getattr(model, "model", "")),
            "instructions": data.instructions,
            "tools": [formats.RESPONSES.define(f.name, f.description, f.params_json_schema) for f in functions],
            "input": data.input,
            "previous_response_id": self._follows,
            "conversation": self._conversation,
            **{name: getattr(chosen, name, None) for name in ("tool_choice", "truncation", "context_management")},
        }


def _answer(response: Any) -> Answer:
    usage, details = response.usage, response.usage.input_tokens_details
    written = getattr(details, "cache_write_tokens", None)
    answer = adapting.answer(usage.input_tokens, details.cached_tokens, written, usage.output_tokens)
    # The next request may leave out these calls, if the server holds the history.
    formats.RESPONSES.hear(json.loads(objects.to_json({"id": response.response_id, "output": response.output})), answer)
    return answer
