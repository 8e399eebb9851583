"""One piece of work on each real client: run, unfold, read, edit, and resume in a new process."""

import json
import re

import pytest
from clients import drivers, more_drivers
from clients.machine import LOG, SOURCE, resume_command
from clients.scripted import DONE
from clients.work import edit_of_what_was_shown, unnumbered

from infold import markers, transcripts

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
    more_drivers.Continue,
    more_drivers.Copilot,
    more_drivers.Goose,
    more_drivers.GooseByChat,
    more_drivers.Kimi,
    more_drivers.Pi,
    more_drivers.Qwen,
]
WITH_TRANSCRIPT_CHECK = (drivers.ClaudeByHook, more_drivers.Copilot, more_drivers.Pi, more_drivers.Qwen)


def sent(history, by_websocket):
    """Each item as JSON, less Gemini's signatures, which its client replaces on resuming.

    Over WebSocket the model's own items stay on the server, so there is no first sending of them to compare with.
    """
    held = ("reasoning", "custom_tool_call") if by_websocket else ()
    spelled = []
    for item in history:
        # Copilot CLI drops nulls and adds private fields when it resumes.
        fields = {key: value for key, value in item.items() if value is not None and not key.startswith("__")}
        text = re.sub(r'"thoughtSignature": "\w+"', "", json.dumps(fields, sort_keys=True))
        spelled.append(item["id"] if item.get("type") in held else text)
    return spelled


@pytest.mark.parametrize("kind", CLIENTS, ids=lambda kind: kind.__name__)
def test_fold_unfold_edit_and_resume(kind, machine, provider, monkeypatch):
    client, path = kind(), machine.project / "steps.py"
    client.set_up(machine, provider)
    client.add_tool(machine)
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
    assert LOG in client.text_of(unfolded)
    assert SOURCE.rstrip() in unnumbered(read)
    assert path.read_text() == SOURCE.replace("+ 77\n", "- 77\n")
    assert re.search(r"folded [1-9] results? from", first.stderr), first.stderr[-999:]
    assert any(drivers.KEY in value for value in before.headers.values())
    assert before.websocket == (kind is drivers.CodexByWebSocket)

    provider.script.append(client.shell("echo resumed"))
    machine.wrap(*client.resume(resume_command(first), "Carry on."))

    after = provider.turns[-1]
    assert "resumed" in after.results[4]
    assert after.results[:4] == before.results
    assert after.tools == before.tools
    shared = slice(client.rewrites, len(before.history))
    assert sent(after.history[shared], before.websocket) == sent(before.history[shared], before.websocket)
    if before.thinking:
        assert after.thinking == [True] * 6  # None was dropped on the quiet.
    if kind in WITH_TRANSCRIPT_CHECK:
        monkeypatch.setenv("HOME", str(machine.home))
        check_transcript_against_ledger(machine, provider)


def check_transcript_against_ledger(machine, provider):
    """The client's own transcript is found and read, and tells of the calls that the ledger has."""
    tally = transcripts.Tally()
    (conversation,) = transcripts.read(transcripts.find(machine.project).paths, tally)
    blocks = [block for message in conversation.messages for block in message["content"]]
    recorded = [usage for usage in conversation.usage if usage]
    rows = machine.rows()
    assert tally.warnings() == []
    assert sum(block["type"] == "tool_result" for block in blocks) == 5
    assert len(recorded) == len(provider.turns)
    assert [row.usage for row in rows if row.usage in recorded] == recorded
    assert rows[-1].tokens_before - rows[-1].tokens_after > 5000  # The resumed run still saves by the first fold.
