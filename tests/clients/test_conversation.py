"""One piece of work on each real client: run, unfold, read, edit, and resume in a new process."""

import json
import re

import pytest
from clients import drivers
from clients.machine import LOG, SOURCE, resume_command
from clients.scripted import DONE
from clients.work import add_the_tool_as_advised, edit_of_what_was_shown, unnumbered

from infold import markers

pytestmark = pytest.mark.timeout(900)

CLIENTS = [
    drivers.Claude,
    drivers.ClaudeByHook,
    drivers.Codex,
    drivers.CodexByWebSocket,
    drivers.CodexWithOwnProvider,
    drivers.Gemini,
    drivers.OpenCode,
    drivers.OpenCodeByChat,
    drivers.OpenCodeByResponses,
]


def sent(history, by_websocket):
    """Each item as JSON, less Gemini's signatures, which its client replaces on resuming.

    Over WebSocket the model's own items stay on the server, so there is no first sending of them to compare with.
    """
    held = ("reasoning", "custom_tool_call") if by_websocket else ()
    return [
        item["id"] if item.get("type") in held else re.sub(r'"thoughtSignature": "\w+"', "", json.dumps(item))
        for item in history
    ]


@pytest.mark.parametrize("kind", CLIENTS, ids=lambda kind: kind.__name__)
def test_fold_unfold_edit_and_resume(kind, machine, provider):
    client, path = kind(), machine.project / "steps.py"
    client.set_up(machine, provider)
    if kind is drivers.Gemini:
        add_the_tool_as_advised(machine, client)
    provider.script = [
        client.shell("./soak"),
        lambda results: client.unfold(markers.ids_in(results[0])[0]),
        client.read(path),
        edit_of_what_was_shown(client, path),
    ]
    first = machine.wrap(*client.start("Run the soak test, then mend step 77."))

    before = provider.turns[-1]
    view, unfolded, read, _ = before.results
    assert DONE in first.stdout
    assert len(view) < len(LOG) / 3
    assert "ERROR worker 1 lost its lease on shard 7" in view
    assert LOG in unfolded
    assert SOURCE.rstrip() in unnumbered(read)
    assert path.read_text() == SOURCE.replace("+ 77\n", "- 77\n")
    assert re.search(r"folded [1-4] results? from", first.stderr), first.stderr[-999:]
    assert any(drivers.KEY in value for value in before.headers.values())
    assert before.websocket == (kind is drivers.CodexByWebSocket)

    provider.script.append(client.shell("echo resumed"))
    machine.wrap(*client.resume(resume_command(first), "Carry on."))

    after = provider.turns[-1]
    assert "resumed" in after.results[4]
    assert after.results[:4] == before.results
    assert after.tools == before.tools
    assert sent(after.history[: len(before.history)], before.websocket) == sent(before.history, before.websocket)
    if before.thinking:
        assert after.thinking == [True] * 6  # None was dropped on the quiet.
