"""LiteLLM: `litellm.callbacks.append(callback)`, or `callbacks: [infold.integrations.litellm.callback]` in its proxy.

LiteLLM runs no tools, so text is omitted only from requests whose caller lists the unfold tool.
"""

import asyncio
import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from infold import settings
from infold.engine import Unavailable
from infold.integrations import adapting
from infold.integrations.host import faults
from infold.library import objects
from infold.memo import Memo
from infold.runtime.flight import Flight
from infold.wire import formats
from infold.wire.base import Json, Wire, table
from infold.wire.model import Answer

with adapting.needing("litellm"):
    from litellm.exceptions import ServiceUnavailableError
    from litellm.integrations.custom_logger import CustomLogger

__all__ = ["callback"]

_WIRES: dict[str, Wire] = {
    "acompletion": formats.CHAT,
    "anthropic_messages": formats.MESSAGES,
    "aresponses": formats.RESPONSES,
    "responses": formats.RESPONSES,
}
# What the engine reads. A call's other arguments hold keys and live objects.
_FIELDS = (
    *("messages", "input", "contents", "system", "instructions", "system_instruction", "systemInstruction"),
    *("tools", "tool_choice", "toolConfig", "cache_control", "context_management", "truncation"),
    *("previous_response_id", "conversation", "prompt_cache_retention", "prompt_cache_options"),
)


class _Callback(CustomLogger):
    def __init__(self) -> None:
        super().__init__()
        settings.load()
        # By call id. Bounded, since a stream that is abandoned is never reported.
        self._flights: Memo[str, tuple[str, Flight]] = Memo(32 << 20)

    async def async_pre_call_deployment_hook(self, kwargs: Json, call_type: Any) -> Json:
        """Runs for each attempt, once the router has chosen the model."""
        kind = str(getattr(call_type, "value", ""))
        if kind not in _WIRES:
            return kwargs
        try:
            return kwargs | await asyncio.to_thread(self._fold, kind, _WIRES[kind], kwargs, kwargs)
        except Unavailable as error:
            raise ServiceUnavailableError(str(error), llm_provider="infold", model=kwargs.get("model")) from None

    def log_pre_api_call(self, model: str, messages: Any, kwargs: Json) -> None:
        """The only hook of most sync calls. It is given the provider's own body, which is LiteLLM's copy."""
        sending = table(kwargs.get("additional_args"))
        body, headers = sending.get("complete_input_dict"), sending.get("headers") or {}
        signed = formats.is_signed(str(headers.get("Authorization", "")), "")
        if kwargs.get("call_type") in ("completion", "responses") and isinstance(body, dict) and not signed:
            body.update(self._fold("completion", formats.by_shape(body), body, kwargs))

    def log_success_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        cached = kwargs.get("cache_hit")  # LiteLLM answered by itself, so there was no bill.
        self._land(kwargs, lambda: None if cached else _answer(response_obj))

    async def async_log_success_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        self.log_success_event(kwargs, response_obj, start_time, end_time)

    def log_failure_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        self._land(kwargs, partial(adapting.failure, kwargs.get("exception") or Exception()))

    async def async_log_failure_event(self, kwargs: Json, response_obj: Any, start_time: Any, end_time: Any) -> None:
        self.log_failure_event(kwargs, response_obj, start_time, end_time)

    def _fold(self, kind: str, wire: Wire, body: Mapping[str, Any], call: Mapping[str, Any]) -> Json:
        """The fields that change."""
        with faults.contained("adapter"):
            id = str(call.get("litellm_call_id"))
            if (outer := self._flights.get(id)) and outer[0] != kind:
                return {}  # LiteLLM is translating a call that is already folded into another API.
            request = {name: body[name] for name in _FIELDS if body.get(name) is not None}
            request["model"] = str(call.get("model", "")).rpartition("/")[2]
            folded, flight = adapting.fold(wire, request)
            if flight:
                self._flights.put(id, (kind, flight), len(flight.exchange.request.body))
            return {name: value for name, value in folded.items() if value is not request.get(name)}
        return {}

    def _land(self, call: Json, read: Callable[[], Answer | None]) -> None:
        id = str(call.get("litellm_call_id"))
        if found := self._flights.get(id):
            self._flights.drop(id)
            found[1].land(read)


def _answer(response: Any) -> Answer:
    response = getattr(response, "response", response)  # The last event of a Responses stream holds the whole.
    said = json.loads(objects.to_json({name: getattr(response, name, None) for name in ("id", "usage", "output")}))
    usage = table(said.pop("usage"))
    is_chat = "prompt_tokens" in usage
    prompt, output = ("prompt_tokens", "completion_tokens") if is_chat else ("input_tokens", "output_tokens")
    details = table(usage.get(f"{prompt}_details"))
    written = details.get("cache_creation_tokens") or details.get("cache_write_tokens")
    long = table(details.get("cache_creation_token_details")).get("ephemeral_1h_input_tokens")
    answer = adapting.answer(usage.get(prompt), details.get("cached_tokens"), written, usage.get(output), long)
    formats.RESPONSES.hear(said, answer)
    return answer


callback = _Callback()
