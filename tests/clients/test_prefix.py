"""After a wrapped run, stats itemises each real client's prefix."""

import json
import sys

import pytest
from clients import drivers

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize(
    ("kind", "name", "rules", "shell"),
    [
        (drivers.Claude, "claude-code", "CLAUDE.md", "tool:Bash"),
        (drivers.CodexByWebSocket, "codex", "AGENTS.md", "tool:exec_command"),
        (drivers.GeminiWithSkills, "gemini", "GEMINI.md", "tool:run_shell_command"),
        (drivers.OpenCode, "opencode", "AGENTS.md", "tool:bash"),
    ],
    ids=["claude", "codex", "gemini", "opencode"],
)
def test_the_pieces_are_found_and_their_uses_counted(kind, name, rules, shell, machine, provider):
    client = kind()
    client.set_up(machine, provider)
    client.add_tool(machine)
    (machine.project / rules).write_text("Run the tests before each commit.\n" * 30)
    provider.script = [client.shell("echo one")]
    machine.wrap(*client.start("Say one."))

    report = json.loads(machine.run(sys.executable, "-P", "-m", "infold", "stats", "--json").stdout)
    lines = {line["key"]: line for line in report["where_the_bill_goes"]["prefix"] if line["client"] == name}
    assert {"system", "skills"} < set(lines)
    assert any(key.startswith("rules:") and key.endswith(rules) for key in lines), list(lines)
    assert lines[shell]["uses"] == 1
    assert any(line["switch"] for line in lines.values())
    assert report["total"]["measured_cost"]["dollars"] > 0
