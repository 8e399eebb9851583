"""A client that will not run the unfold tool says so in words of its own, and infold must notice."""

import json

import pytest
from clients import drivers
from clients.machine import LOG

from infold import markers
from infold.engine import way_back

pytestmark = pytest.mark.timeout(900)

# With nobody to ask, each client refuses a tool that needs approval.
ASKING = {
    drivers.Claude: ["--settings", json.dumps({"permissions": {"ask": ["mcp__infold__unfold"]}})],
    drivers.CodexWithOwnProvider: [
        *("-c", 'mcp_servers.infold.tools.unfold.approval_mode="prompt"'),
        *("-c", 'sandbox_mode="read-only"'),
    ],
}


@pytest.mark.parametrize("kind", ASKING, ids=lambda kind: kind.__name__)
def test_a_denied_unfold_is_noticed_and_nothing_more_is_omitted(kind, machine, provider):
    client = kind()
    client.set_up(machine, provider)
    machine.program("again", LOG.replace("request 1", "job 5"))
    provider.script = [
        client.shell("./soak"),
        lambda results: client.unfold(markers.ids_in(results[0])[0]),
        client.shell("./again"),
    ]
    done = machine.wrap(*client.start("Go."), *ASKING[kind])

    _, refusal, later = provider.turns[-1].results
    assert "handled request" not in refusal
    assert machine.rows()[-1].warning == way_back.DENIED, refusal
    assert way_back.DENIED in done.stderr
    assert all(f"{5000 + n}" in later for n in range(260) if n != 150)
