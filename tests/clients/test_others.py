"""What only Codex or Gemini CLI has."""

import base64
import json
from datetime import UTC, datetime

import pytest
from clients.dialects import Use
from clients.drivers import Codex, Gemini
from clients.machine import LOG

from infold import markers

pytestmark = pytest.mark.timeout(900)


def test_codex_sessions_are_shared_with_unwrapped_runs(machine, provider):
    Codex().set_up(machine, provider)
    machine.run("codex", "exec", "The first words.")
    machine.wrap("codex", "--", "exec", "resume", "--last", "The second words.")
    machine.run("codex", "exec", "resume", "--last", "The third words.")
    assert all(f"The {word} words." in json.dumps(provider.turns[-1].history) for word in ("first", "second", "third"))


def test_codex_output_inside_a_json_object_is_folded(machine, provider):
    client = Codex()
    client.set_up(machine, provider)
    provider.script = [
        Use("exec", 'text(await tools.exec_command({cmd: "./soak"}))'),
        lambda results: Use(
            "exec", f'text(await tools.mcp__infold__unfold({{id: "{markers.ids_in(results[0])[0]}"}}))'
        ),
    ]
    machine.wrap(*client.start("Go."))
    view, unfolded = provider.turns[-1].results
    assert len(view) < len(LOG) / 3
    assert "lost its lease" in view
    assert all(line in unfolded for line in LOG.split("\n"))


def test_a_chatgpt_login_passes_through(machine, provider):
    client = Codex()
    client.set_up(machine, provider)
    del machine.env["CODEX_API_KEY"]
    claims = {
        "exp": 4 * 10**9,
        "https://api.openai.com/auth": {"chatgpt_plan_type": "pro", "chatgpt_account_id": "acct"},
    }
    token = "e30." + base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().strip("=") + ".x"
    tokens = {"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "acct"}
    machine.configure(".codex/auth.json", {"tokens": tokens, "last_refresh": datetime.now(UTC).isoformat()})
    provider.script = [client.shell("./soak")]
    machine.wrap(*client.start("Go."), "-c", f"chatgpt_base_url={provider.url}/backend-api/")
    last = provider.turns[-1]
    assert (last.headers["authorization"], last.headers["chatgpt-account-id"]) == (f"Bearer {token}", "acct")
    assert last.headers["content-encoding"] == "zstd"
    assert len(last.results[0]) < len(LOG) / 3


def test_gemini_without_the_tool_loses_nothing(machine, provider):
    client = Gemini()
    client.set_up(machine, provider)
    provider.script = [client.shell("./soak"), client.shell("./soak")]
    done = machine.wrap(*client.start("Go."))
    first, again = provider.turns[-1].results
    assert all(f"request {1000 + n} " in first for n in range(260) if n != 150)
    assert len(again) < len(LOG) / 10
    assert "gemini mcp add" in done.stderr
