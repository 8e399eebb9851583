"""What only Claude Code has: the hook route, compaction, tool search and a subscription's token."""

import json

import pytest
from clients.dialects import Use
from clients.drivers import Claude, ClaudeByHook
from clients.machine import LOG, resume_command

from infold import markers

pytestmark = pytest.mark.timeout(900)
both_routes = pytest.mark.parametrize("kind", [Claude, ClaudeByHook], ids=["proxy", "hook"])

RULE = "Never touch the folder named vault, whatever happens."


def started(kind, machine, provider, *steps, prompt="Go."):
    client = kind()
    client.set_up(machine, provider)
    provider.script = list(steps)
    return client, machine.wrap(*client.start(prompt))


@both_routes
def test_standing_instructions_come_back_after_each_compaction(kind, machine, provider):
    skill = "---\nname: tidy\ndescription: Tidies.\n---\nAlways alphabetise the spice rack before you start.\n"
    machine.configure(".claude/skills/tidy/SKILL.md", skill)
    steps = Use("Skill", {"skill": "tidy"}), Claude().shell("./soak")
    client, first = started(kind, machine, provider, *steps, prompt=f"Run the soak test. {RULE}")
    provider.script = []
    for request in ("Now write the report.", "Now send it."):
        machine.wrap(*client.resume(resume_command(first), "/compact"))
        machine.wrap(*client.resume(resume_command(first), request))
        last = provider.turns[-1]
        texts = [block.get("text", "") for message in last.history for block in message["content"]]
        (restated,) = [text[text.index("was just compacted") :] for text in texts if "was just compacted" in text]
        assert last.results == []
        assert restated.count(RULE) == 1
        assert "Base directory for this skill" not in restated.split(RULE)[1][:100]
    provider.requests.clear()  # With or without infold, /compact keeps a last reply under a new prefix.


@both_routes
def test_the_request_differs_only_by_the_unfold_tool(kind, machine, provider):
    started(kind, machine, provider)
    wrapped = provider.turns[-1]
    machine.run("claude", "-p", "Go.")
    plain = provider.turns[-1]
    assert "ToolSearch" in wrapped.tools
    assert sorted(wrapped.tools) == sorted([*plain.tools, "mcp__infold__unfold"])
    assert wrapped.headers["anthropic-beta"] == plain.headers["anthropic-beta"]
    assert wrapped.body["model"] == plain.body["model"]


def test_a_subscription_token_passes_through(machine, provider):
    Claude().set_up(machine, provider)
    del machine.env["ANTHROPIC_API_KEY"]
    machine.env["CLAUDE_CODE_OAUTH_TOKEN"] = "dummy-token"
    machine.wrap("claude", "-p", "Go.")
    assert provider.turns[-1].headers["authorization"] == "Bearer dummy-token"
    assert "oauth" in provider.turns[-1].headers["anthropic-beta"]


def test_resuming_without_the_proxy_breaks_bound_thinking(machine, provider):
    """What the summary warns of. It also shows that the provider's check can fail."""
    started(Claude, machine, provider, Claude().shell("./soak"))
    machine.run("claude", "--continue", "-p", "Carry on.")
    assert provider.broken
    assert provider.turns[-1].results == [LOG]
    provider.requests.clear()


def test_resuming_without_the_hook_sends_the_same_history(machine, provider):
    started(ClaudeByHook, machine, provider, Claude().shell("./soak"))
    before = provider.turns[-1]
    machine.run("claude", "--continue", "-p", "Carry on.")
    after = provider.turns[-1]
    assert markers.ids_in(before.results[0])
    assert after.history[: len(before.history)] == before.history
    assert after.thinking == [True, True]


def test_the_hook_folds_a_failure_and_leaves_it_a_failure(machine, provider):
    machine.program("fail", "\n".join(LOG.split("\n")[40:180]))
    started(ClaudeByHook, machine, provider, Claude().shell("./fail 3"))
    last = provider.turns[-1]
    (result,) = [block for message in last.history for block in message["content"] if block["type"] == "tool_result"]
    assert result["is_error"]
    assert last.results[0].startswith("Exit code 3")
    assert markers.ids_in(last.results[0])


def test_the_hook_lets_no_denied_command_run_and_rewrites_none(machine, provider):
    client = ClaudeByHook()
    client.set_up(machine, provider)
    provider.script = [client.shell("touch denied"), client.shell("./soak > copy")]
    machine.wrap(*client.start("Go."), "--settings", json.dumps({"permissions": {"deny": ["Bash(touch *)"]}}))
    assert "denied" in provider.turns[-1].results[0]
    assert not (machine.project / "denied").exists()
    assert (machine.project / "copy").read_text() == LOG + "\n"


def test_the_hook_omits_nothing_without_the_unfold_tool(machine, provider):
    client = ClaudeByHook()
    client.set_up(machine, provider)
    provider.script = [client.shell("./soak")]
    machine.wrap(*client.start("Go."), "--disallowedTools", "mcp__infold__unfold")
    assert all(f"request {1000 + n} " in provider.turns[-1].results[0] for n in range(260) if n != 150)


def test_results_pass_unchanged_when_the_hook_cannot_be_reached(machine, provider):
    client = ClaudeByHook()
    client.set_up(machine, provider)
    provider.script = [client.shell("./soak")]
    elsewhere = json.dumps({"env": {"INFOLD_HOOK_URL": f"{provider.url}/gone"}})
    done = machine.wrap(*client.start("Go."), "--settings", elsewhere)
    assert provider.turns[-1].results == [LOG]
    assert "No request arrived" in done.stderr


def test_the_hook_folds_losslessly_for_a_subagent(machine, provider):
    brief = {"description": "Soak", "prompt": "Run the soak test.", "subagent_type": "general-purpose"}
    first_steps = iter([Use("Agent", brief), Claude().shell("./soak")])
    started(ClaudeByHook, machine, provider, lambda results: next(first_steps))
    view = next(turn.results[0] for turn in provider.turns if turn.results and "x-claude-code-agent-id" in turn.headers)
    assert markers.ids_in(view)
    assert all(f"request {1000 + n} " in view for n in range(260) if n != 150)


def test_standing_instructions_come_back_after_an_automatic_compaction(machine, provider):
    client, first = started(Claude, machine, provider, *[Claude().shell("echo one")] * 3, prompt=f"Count. {RULE}")
    provider.script = []
    machine.env["CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"] = "1"
    machine.wrap(*client.resume(resume_command(first), "Carry on."))
    assert RULE in json.dumps(provider.turns[-1].history).partition("was just compacted")[2]
    provider.requests.clear()
