"""Pydantic AI: `Agent(model, capabilities=[Infold()])`."""

import asyncio
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from infold import settings
from infold.integrations import adapting
from infold.integrations.adapting import Outline
from infold.integrations.host import faults
from infold.library import tool
from infold.runtime.flight import Flight
from infold.wire.model import Answer

with adapting.needing("pydantic-ai"):
    from pydantic_ai import FunctionToolset, Tool
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering

__all__ = ["Infold"]


@dataclass
class Infold(AbstractCapability[Any]):
    """Folds what the model is sent, and gives the agent the unfold tool."""

    _flight: Flight | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        settings.load()

    def get_ordering(self) -> Any:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> Any:
        unfold = Tool.from_schema(adapting.unfold, tool.NAME, tool.DESCRIPTION, copy.deepcopy(tool.SCHEMA))
        return FunctionToolset([unfold], id="infold")

    async def for_run(self, ctx: Any) -> "Infold":
        return copy.copy(self)  # Runs overlap, but the requests of one run do not.

    async def prepare_model_request(self, ctx: Any, request_context: Any) -> Any:
        """Unlike a history processor's, what this hook changes is not kept in the history."""
        request_context.messages, self._flight = await asyncio.to_thread(_folded, request_context)
        return request_context

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        if self._flight:
            self._flight.land(partial(_answer, response.usage))
        return response

    async def on_model_request_error(self, ctx: Any, *, request_context: Any, error: Exception) -> Any:
        if self._flight:
            self._flight.land(partial(adapting.failure, error))
        raise error


def _folded(request: Any) -> tuple[list[Any], Flight | None]:
    with faults.contained("adapter"):
        model, messages = request.model, list(request.messages)
        outline = Outline(model.model_name, {**(model.settings or {}), **(request.model_settings or {})})
        for each in request.model_request_parameters.declared_function_tools:
            outline.tool(each.name, each.description, each.parameters_json_schema)
        for instruction in request.model_request_parameters.instruction_parts or ():
            outline.text("system", instruction.content)
        for at, message in enumerate(messages):
            for index, part in enumerate(message.parts):
                if part.part_kind != "tool-return":
                    _add(outline, "assistant" if message.kind == "response" else "user", part)
                    continue
                for item, text in _texts(part):
                    put = partial(_replace, messages, at, index, item)
                    outline.result(part.tool_call_id, text, part.outcome != "success", put)
        return messages, outline.fold()
    return request.messages, None


def _add(outline: Outline, role: str, part: Any) -> None:
    match part.part_kind:
        case "tool-call":
            outline.call(part.tool_call_id, part.tool_name, part.args)
        case "thinking" | "compaction":
            outline.mark(part.part_kind)
        case kind:
            content = getattr(part, "content", "")
            items = content if isinstance(content, list) else [content]
            said = "\n".join(item for item in items if isinstance(item, str))
            outline.text("system" if kind == "system-prompt" else role, said)


def _texts(part: Any) -> Iterator[tuple[int | None, str]]:
    """A structured result is folded as the JSON that the model would read. Files stay where they are."""
    if part.tool_kind is not None:  # The framework reads these itself.
        return
    if not part.files:
        yield None, part.model_response_str(wrap_if_error=False)
    elif isinstance(part.content, list | tuple):
        yield from ((at, item) for at, item in enumerate(part.content) if isinstance(item, str))


def _replace(messages: list[Any], at: int, index: int, item: int | None, view: str) -> None:
    parts = list(messages[at].parts)
    content: Any = view
    if item is not None:
        content = list(parts[index].content)
        content[item] = view
    parts[index] = replace(parts[index], content=content)
    messages[at] = replace(messages[at], parts=parts)


def _answer(usage: Any) -> Answer:
    long = getattr(usage, "cache_write_1h_tokens", None)
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    return adapting.answer(usage.input_tokens, read, written, usage.output_tokens, long)
