"""The stand-in provider is the judge of test_signed_history.py, so each of its rules is tested too."""

import copy

import pytest
from support.histories.client import BREAKPOINT, UNFOLD, Conversation
from support.signing import UNBOUND, Provider


def take_turn(provider, conversation, n):
    reply = [
        {"type": "thinking", "thinking": "", "signature": f"signature{n}"},
        {"type": "tool_use", "id": f"toolu_{n}", "name": "Bash", "input": {}},
    ]
    provider.sign(conversation.request(), reply)
    conversation.add("assistant", *reply)
    conversation.add("user", {"type": "tool_result", "tool_use_id": f"toolu_{n}", "content": f"result {n}"})


@pytest.fixture
def signed():
    """Three turns: the replies are messages 1, 3 and 5."""
    provider, conversation = Provider(), Conversation("chat")
    conversation.say("Begin.")
    for n in range(3):
        take_turn(provider, conversation, n)
    return provider, conversation


def blocks(request, index):
    return request["messages"][index]["content"]


def drop_thinking(request, *indexes):
    for index in indexes:
        del blocks(request, index)[0]


def mark_results(request):
    for index in 0, 2, 4:
        blocks(request, index)[0].update(BREAKPOINT)


HARMLESS = {
    "nothing": lambda request: None,
    "the last result": lambda request: blocks(request, 6)[0].update(content="a view"),
    "a breakpoint": lambda request: blocks(request, 2)[0].update(BREAKPOINT),
    "a string for a text block": lambda request: request["messages"][0].update(content="Begin."),
    "the order of tools": lambda request: request["tools"].reverse(),
    "a deferred tool": lambda request: request["tools"].append({"name": "Later", "defer_loading": True}),
    "the oldest thinking": lambda request: drop_thinking(request, 1, 3),
}
REFUSED = {
    "a message changed": lambda request: blocks(request, 2)[0].update(content="a view"),
    "messages came or went": lambda request: request["messages"].insert(1, {"role": "system", "content": "Note."}),
    "the tools or the system prompt": lambda request: request["tools"].remove(UNFOLD),
    "thinking went from the middle": lambda request: drop_thinking(request, 3),
    "thinking was dropped in mid-round": lambda request: drop_thinking(request, 1, 3, 5),
    "a signature is not ours": lambda request: blocks(request, 1)[0].update(signature="forged"),
    "calls and results are not paired": lambda request: request["messages"].pop(),
    "too many breakpoints": mark_results,
    "a breakpoint is misplaced": lambda request: blocks(request, 1)[0].update(BREAKPOINT),
}


def changed(conversation, change):
    request = copy.deepcopy(conversation.request())
    change(request)
    return request


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_change_is_accepted(name, signed):
    provider, conversation = signed
    assert provider.refusal(changed(conversation, HARMLESS[name])) == ""


@pytest.mark.parametrize("refusal", REFUSED)
def test_each_rule_refuses(refusal, signed):
    provider, conversation = signed
    assert provider.refusal(changed(conversation, REFUSED[refusal])).startswith(refusal)


def test_only_a_model_that_binds_checks(signed):
    provider, conversation = signed
    conversation.model = UNBOUND
    assert provider.refusal(changed(conversation, REFUSED["a message changed"])) == ""


def test_between_rounds_the_newest_thinking_may_go_or_all(signed):
    provider, conversation = signed
    conversation.add("assistant", {"type": "text", "text": "Done."})
    conversation.say("Go on.")
    assert provider.refusal(changed(conversation, lambda request: drop_thinking(request, 3, 5))) == ""
    assert provider.refusal(changed(conversation, lambda request: drop_thinking(request, 1, 3, 5))) == ""


def test_dropped_thinking_cannot_be_put_back(signed):
    provider, conversation = signed
    whole = conversation.messages
    conversation.drop_thinking(before=3)
    take_turn(provider, conversation, 3)
    assert provider.refusal(conversation.request()) == ""
    conversation.messages = whole + conversation.messages[len(whole) :]
    assert "put back" in provider.refusal(conversation.request())


def test_a_tail_that_is_kept_after_a_compaction_must_be_unchanged(signed):
    provider, conversation = signed
    block = {"type": "compaction", "content": "So far.", "signature": "compaction1"}
    provider.sign(conversation.request(), [block])
    conversation.messages = [{"role": "assistant", "content": [block]}, *conversation.messages[3:]]
    assert provider.refusal(conversation.request()) == ""
    assert provider.refusal(changed(conversation, REFUSED["a message changed"])).startswith("a message changed")
