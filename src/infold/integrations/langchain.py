"""LangChain and LangGraph: `create_agent(model, tools, middleware=[Infold()])`."""

import asyncio
import copy
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from infold import settings
from infold.integrations import adapting
from infold.integrations.adapting import Outline
from infold.integrations.host import faults
from infold.library import tool
from infold.runtime.flight import Flight
from infold.wire.base import objects
from infold.wire.model import Answer

with adapting.needing("langchain"):
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

__all__ = ["Infold"]

_MARKS = {"thinking": "thinking", "redacted_thinking": "thinking", "reasoning": "thinking", "compaction": "compaction"}


class Infold(AgentMiddleware):
    """Folds what the model is sent, and gives the agent the unfold tool. List it last, so that it sees what is sent."""

    def __init__(self) -> None:
        super().__init__()
        settings.load()
        schema = copy.deepcopy(tool.SCHEMA)
        self.tools = [
            StructuredTool(name=tool.NAME, description=tool.DESCRIPTION, args_schema=schema, func=adapting.unfold)
        ]

    def wrap_model_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        request, flight = _folded(request)
        with _reporting(flight) as report:
            return report(handler(request))

    async def awrap_model_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        request, flight = await asyncio.to_thread(_folded, request)
        with _reporting(flight) as report:
            return report(await handler(request))


def _folded(request: Any) -> tuple[Any, Flight | None]:
    with faults.contained("adapter"):
        messages, outline = list(request.messages), _head(request)
        for at, message in enumerate(messages):
            if isinstance(message, ToolMessage):
                for part, text in _texts(message.content):
                    replace = partial(_replace, messages, at, part)
                    outline.result(message.tool_call_id, text, message.status == "error", replace)
            elif isinstance(message, AIMessage):
                _reply(outline, message)
            else:
                outline.text("system" if isinstance(message, SystemMessage) else "user", str(message.text))
        flight = outline.fold()
        return request.override(messages=messages), flight
    return request, None


def _head(request: Any) -> Outline:
    model = request.model
    given = {**vars(model), **(getattr(model, "model_kwargs", None) or {}), **request.model_settings}
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    name = next((name for name in names if name and isinstance(name, str)), "")
    outline = Outline(name.removeprefix("models/"), {**given, "tool_choice": request.tool_choice})
    outline.text("system", request.system_prompt or "")
    for each in request.tools:
        # A dict is a tool that the provider runs, so it is never a way to unfold.
        if not isinstance(each, dict):
            function = convert_to_openai_tool(each).get("function", {})
            outline.tool(each.name, function.get("description"), function.get("parameters"))
    return outline


def _reply(outline: Outline, message: Any) -> None:
    for _, block in objects(message.content):
        if kind := _MARKS.get(block.get("type", "")):
            outline.mark(kind)
    outline.text("assistant", str(message.text))
    for call in message.tool_calls:
        outline.call(call["id"], call["name"], call["args"])


def _texts(content: Any) -> Iterator[tuple[int | None, str]]:
    if isinstance(content, str):
        yield None, content
        return
    for at, part in enumerate(content):
        text = part.get("text") if isinstance(part, dict) and part.get("type") == "text" else part
        if isinstance(text, str):
            yield at, text


def _replace(messages: list[Any], at: int, part: int | None, view: str) -> None:
    content: Any = view
    if part is not None:
        content = list(messages[at].content)
        content[part] = view if isinstance(content[part], str) else {**content[part], "text": view}
    messages[at] = messages[at].model_copy(update={"content": content})


@contextmanager
def _reporting(flight: Flight | None) -> Iterator[Callable[[Any], Any]]:
    def report(response: Any) -> Any:
        if flight:
            flight.land(partial(_answer, response))
        return response

    try:
        yield report
    except BaseException as error:
        if flight:
            flight.land(partial(adapting.failure, error))
        raise


def _answer(response: Any) -> Answer:
    usage = next((each.usage_metadata for each in response.result if isinstance(each, AIMessage)), None) or {}
    details = usage.get("input_token_details") or {}
    # Where Anthropic splits its writes by lifetime, LangChain zeroes their total.
    split = sum(details.get(f"ephemeral_{ttl}_input_tokens") or 0 for ttl in ("5m", "1h"))
    written, long = details.get("cache_creation") or split, details.get("ephemeral_1h_input_tokens")
    read = sum(count or 0 for name, count in details.items() if name.endswith("cache_read"))  # Or "flex_cache_read".
    return adapting.answer(usage.get("input_tokens"), read, written, usage.get("output_tokens"), long)
