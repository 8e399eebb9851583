import json

import pytest

from infold.policy import makeup
from infold.wire import formats, senders
from infold.wire.model import Call
from infold.wire.request import read

RULES = "Run the tests before each commit. " * 50
SKILLS = "- deploy: Puts the shop on line. " * 20


def parsed(wire, **body):
    return read(formats.WIRES[wire], json.dumps({"model": "m"} | body).encode())


def prefix_of(request):
    found = makeup.prefix(request.tools, request.system, request.items, senders.client(request))
    whole = sum(item.tokens for item in (request.tools, request.system, *request.items))
    assert sum(found.pieces.values()) + makeup.history(request.items, found).total() == whole
    return found


def test_claude_codes_prefix():
    rules = f"<system-reminder>\nContents of /home/ann/.claude/CLAUDE.md (private):\n\n{RULES}\n\n"
    rules += f"Contents of C:\\work\\shop\\CLAUDE.md (project):\n\n{RULES * 2}\n</system-reminder>\nFix it."
    skills = f"The following skills are available for use with the Skill tool:\n\n{SKILLS}\n\n{RULES}"
    request = parsed(
        "messages",
        system="You are Claude Code, a tool.",
        tools=[{"name": name} for name in ("Bash", "Skill", "mcp__my_jira__find", "mcp__my_jira__file")],
        messages=[{"role": "user", "content": rules}, {"role": "system", "content": skills}],
    )
    found = prefix_of(request)
    sizes = {piece: round(tokens, -2) for piece, tokens in found.pieces.items() if tokens > 50}
    assert sizes == {"system": 400, "skills": 200, "rules:.claude/CLAUDE.md": 400, "rules:shop/CLAUDE.md": 700}
    calls = [Call(name=name) for name in ("mcp__my_jira__file", "Skill", "Unlisted")]
    assert found.used_by(calls) == ("mcp:my_jira", "tool:Skill", "skills")


def test_codex_nests_tools_in_namespaces_and_in_a_script_tool():
    script = {
        "type": "custom",
        "name": "exec",
        "description": f"Runs.\n### `web__run`\n{RULES}\n### `mcp__db__ask`\nAsks.",
    }
    tools = [
        {"type": "namespace", "name": "functions", "tools": [script]},
        {"type": "namespace", "name": "collaboration", "tools": [{"name": "spawn_agent"}, {"name": "wait_agent"}]},
        {"type": "namespace", "name": "mcp__jira", "tools": [{"name": "find"}]},
    ]
    items = [
        {"type": "additional_tools", "tools": tools},
        {"role": "developer", "content": f"You are Codex.\n<skills_instructions>{SKILLS}</skills_instructions>"},
        {"role": "user", "content": f"# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\n{RULES}\n</INSTRUCTIONS>"},
    ]
    found = prefix_of(parsed("responses", input=items))
    tools = {"tool:exec", "tool:web__run", "tool:collaboration", "mcp:db", "mcp:jira"}
    assert set(found.pieces) == tools | {"system", "skills", "rules:AGENTS.md"}
    script = Call(name="exec", arguments={"input": "tools.mcp__db__ask({}); tools.sh('cat deploy/SKILL.md')"})
    used = found.used_by([script, Call(name="wait_agent"), Call(name="mcp__jira__find")])
    assert used == ("tool:exec", "mcp:db", "skills", "tool:collaboration", "mcp:jira")


def test_a_long_tool_list_takes_bounded_room_in_a_row():
    request = parsed("messages", tools=[{"name": f"t{n}"} for n in range(500)], messages=[])
    assert len(prefix_of(request).pieces) == 61


@pytest.mark.parametrize(
    ("fields", "user"),
    [
        ({"metadata": {"user_id": '{"device_id": "d1", "account_uuid": "", "session_id": "s"}'}}, "d1"),
        ({"metadata": {"user_id": "user_ab_account_12_session_34-56"}}, "user_ab_account_12"),
        ({"metadata": {"user_id": "{ann"}}, "{ann"),
        ({"safety_identifier": "ann", "user": "old"}, "ann"),
        ({"user": 7, "metadata": []}, ""),
    ],
)
def test_the_user_is_the_same_in_each_session(fields, user):
    assert senders.user(parsed("chat", messages=[], **fields)) == user
