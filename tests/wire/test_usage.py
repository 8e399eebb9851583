import json

import pytest

from infold.wire import answer, formats
from infold.wire.model import Charge, Usage


def heard(wire, *events):
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return answer.read(formats.WIRES[wire], 200, stream.encode())


def test_iterations_are_each_billed_and_the_first_own_call_gives_the_size():
    start = {
        "input_tokens": 5,
        "cache_creation_input_tokens": 900,
        "cache_creation": {"ephemeral_1h_input_tokens": 900},
    }
    iterations = [
        {"type": "compaction", "input_tokens": 170_000, "output_tokens": 3000},
        {"type": "message", "input_tokens": 5, "cache_creation_input_tokens": 900, "output_tokens": 10},
        {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 950, "output_tokens": 70},
        {"type": "message", "input_tokens": 90, "cache_read_input_tokens": 900, "output_tokens": 20},
    ]
    end = {"input_tokens": 95, "cache_read_input_tokens": 900, "output_tokens": 30, "iterations": iterations}
    told = heard(
        "messages", {"type": "message_start", "message": {"usage": start}}, {"type": "message_delta", "usage": end}
    )
    assert told.usage == Usage(5, write_long=900, output=10)
    assert told.charges == (
        Charge("compaction", Usage(170_000, output=3000)),
        Charge("message", told.usage),
        Charge("advisor_message", Usage(950, output=70), "claude-opus-5"),
        Charge("message", Usage(90, 900, output=20)),
    )


@pytest.mark.parametrize("iterations", [None, [], "many", [{"type": "message", "input_tokens": 7}]])
def test_an_ordinary_response_has_no_separate_charges(iterations):
    usage = {"input_tokens": 7, "speed": "fast", "inference_geo": "us", "iterations": iterations}
    told = heard("messages", {"type": "message", "usage": usage})
    assert (told.usage, told.charges, told.rates) == (Usage(7), (), ("fast", "us"))


def test_openai_writes_by_lifetime_and_its_fast_mode():
    written = {"cache_write_tokens": 500, "cache_write_tokens_details": {"ttl_30m_tokens": 100, "ttl_12h_tokens": 400}}
    usage = {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 300} | written, "output_tokens": 9}
    usage["output_tokens_details"] = {"reasoning_tokens": 4}
    told = heard("responses", {"type": "response.completed", "response": {"usage": usage, "service_tier": "priority"}})
    assert (told.usage, told.rates, told.thinking) == (Usage(200, 300, 100, 400, 9), ("fast",), 4)


def test_deepseeks_name_for_cache_hits():
    assert heard("chat", {"usage": {"prompt_tokens": 50, "prompt_cache_hit_tokens": 40}}).usage == Usage(10, 40)


def test_what_geminis_own_tools_fetched_is_billed_but_is_not_the_prompt():
    told = heard("gemini", {"usageMetadata": {"promptTokenCount": 50, "toolUsePromptTokenCount": 7000}})
    assert told.usage.prompt == 50
    assert sum(charge.usage.input for charge in told.charges) == 7050
