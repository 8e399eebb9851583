"""The unfold tool's MCP server, as agents start it."""

import json
import subprocess

from infold.agents.launch import MCP_COMMAND


def test_a_client_that_gave_up_on_discovery_during_a_slow_start_can_still_initialize():
    client = {"name": "impatient", "version": "1"}
    envelope = {"protocolVersion": "2026-07-28", "clientInfo": client, "clientCapabilities": {}}
    requests = {
        "server/discover": {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in envelope.items()}},
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client},
    }
    with subprocess.Popen(MCP_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for method, params in requests.items():
            server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}) + "\n")
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())
    assert (answer["id"], answer["result"]["protocolVersion"]) == ("initialize", "2025-11-25")
    assert server.returncode == 0
