import copy
import json

import anthropic
import pytest
from anthropic.types import ToolUseBlock
from google.genai import types as google
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import ResponseFunctionToolCall
from support.dialects import CHAT, GEMINI, MESSAGES, results_in
from support.samples import rows

import infold
from infold import markers


def test_fold_and_unfold():
    view = infold.fold(rows())
    [id] = markers.ids_in(view)
    assert infold.fold(view) == view
    assert infold.unfold(id) == rows() and infold.unfold(id, lines="1-2") == "[\n  {\n"
    lossless = infold.fold(rows(), lossless=True)
    assert all(row["id"] in lossless for row in json.loads(rows()))


def test_compress_returns_the_same_shape_and_leaves_its_input_alone(dialect):
    request = dialect.request("small", rows())
    untouched = copy.deepcopy(request)
    done = infold.compress(request, dialect.model)
    assert request == untouched and list(done.output) == list(request)
    assert [action.omits for action in done.actions] == [False, True]
    assert done.tokens_before - done.tokens_after == done.actions[1].tokens_before - done.actions[1].tokens_after > 0
    holder, key = dialect.holders(untouched)[1]
    holder[key] = results_in(dialect, done.output)[1]
    assert done.output == untouched


def test_a_bare_list_is_lossless_unless_the_caller_has_the_tool(dialect):
    def history(seed):
        request = dialect.request(rows(seed=seed))
        return request.get("messages") or request.get("input") or request["contents"]

    whole, brief = infold.compress(history(1), dialect.model), infold.compress(history(2), can_unfold=True)
    assert isinstance(whole.output, list) and whole.output == whole.messages
    assert whole.tokens_after < whole.tokens_before and not whole.actions[0].omits and brief.actions[0].omits


def test_the_sdks_own_objects_are_accepted_and_returned():
    request = MESSAGES.request(rows(), temperature=anthropic.omit)
    block = request["messages"][1]["content"][0] = ToolUseBlock(**request["messages"][1]["content"][0])
    done = infold.compress(request)
    assert done.actions[0].tool == "Bash" and done.messages[1]["content"][0] is block
    assert done.output["temperature"] is anthropic.omit

    messages = CHAT.request(rows(seed=1))["messages"]
    messages[2] = ChatCompletionMessage(**messages[2])
    assert infold.compress(messages, can_unfold=True).actions[0].omits

    contents = [google.Content.model_validate(each) for each in GEMINI.request(rows(seed=2))["contents"]]
    folded = infold.compress(contents, can_unfold=True).messages
    assert folded[1] is contents[1] and "[infold" in folded[2].parts[0].function_response.response["output"]
    assert contents[2].parts[0].function_response.response["output"] == rows(seed=2)


def test_frozen_messages_says_what_was_never_sent():
    done = infold.compress(MESSAGES.request(rows(), rows(seed=1), "ok"), frozen_messages=3)
    assert done.actions[1].omits


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1, "soon", True, [], 10**400])
def test_a_malformed_hint_means_the_cautious_default(value):
    request = MESSAGES.request(rows(30), "ok " * 9000, "ok")
    assert infold.compress(request, frozen_messages=value, idle_seconds=value).output == request


def test_each_apis_call_is_answered_in_its_own_shape():
    arguments = {"id": markers.ids_in(infold.fold(rows()))[0], "lines": "1"}
    spelled = {"name": "unfold", "arguments": json.dumps(arguments)}
    claude = infold.handle_unfold(ToolUseBlock(type="tool_use", id="1", name="unfold", input=arguments))
    text = claude["content"]
    assert text.endswith("]\n[\n") and claude == {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": text,
        "is_error": False,
    }
    chat = infold.handle_unfold({"id": "1", "type": "function", "function": spelled})
    assert chat == {"role": "tool", "tool_call_id": "1", "content": text}
    responses = infold.handle_unfold(ResponseFunctionToolCall(type="function_call", call_id="1", **spelled))
    assert responses == {"type": "function_call_output", "call_id": "1", "output": text}
    gemini = infold.handle_unfold(google.FunctionCall(name="unfold", args=arguments))
    assert google.Part.model_validate(gemini).function_response.response == {"output": text}


def test_a_models_mistakes_are_answered_and_other_calls_are_not():
    for arguments in ({}, {"id": 7}, {"id": "b" * 14}):
        result = infold.handle_unfold({"type": "tool_use", "id": "1", "name": "unfold", "input": arguments})
        assert result["is_error"] and "Do not retry" in result["content"]
    assert infold.handle_unfold({"type": "tool_use", "id": "1", "name": "Bash", "input": {}}) is None
    assert infold.handle_unfold({"type": "tool_use", "id": "1", "name": "protein_unfold", "input": {"pdb": 1}}) is None
    assert infold.handle_unfold({"type": "text", "text": "unfold"}) is None
