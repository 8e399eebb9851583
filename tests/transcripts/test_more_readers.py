"""pi, Qwen Code and Copilot CLI. Transcripts that the real clients write are read in tests/clients."""

import pytest
from support.sessions import write_lines

from infold.transcripts import Tally, find, read, text_of
from infold.wire.model import Usage

TIME = {"timestamp": "2026-03-02T10:00:00Z"}


def pi(cwd):
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "make"}}
    usage = {"input": 10, "cacheRead": 90, "output": 5}
    messages = [
        {"role": "user", "content": "Build it."},
        {"role": "assistant", "model": "m", "content": [{"type": "thinking", "thinking": "Hm."}, call], "usage": usage},
        {"role": "toolResult", "toolCallId": "c", "content": [{"type": "text", "text": "boom"}], "isError": True},
    ]
    entries = [{"type": "message", "message": message} for message in messages]
    return [{"type": "session", "cwd": cwd}, *entries, {"type": "compaction", "summary": "So far."}]


def qwen(cwd):
    call = {"functionCall": {"id": "c", "name": "bash", "args": {"command": "make"}}}
    answer = {"functionResponse": {"id": "c", "name": "bash", "response": {"error": "boom"}}}
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 90, "candidatesTokenCount": 5}
    summary = {"compressedHistory": [{"role": "user", "parts": [{"text": "So far."}]}]}
    records = [
        {"type": "user", "message": {"role": "user", "parts": [{"text": "Build it."}]}},
        {"type": "assistant", "model": "m", "message": {"role": "model", "parts": [call]}, "usageMetadata": usage},
        {"type": "tool_result", "message": {"role": "user", "parts": [answer]}},
        {"type": "system", "subtype": "chat_compression", "systemPayload": summary},
    ]
    return [record | {"sessionId": "s", "parentUuid": None, "cwd": cwd} for record in records]


def copilot(cwd):
    call = {"toolCallId": "c", "name": "bash", "arguments": {"command": "make"}}
    events = [
        ("session.start", {"sessionId": "s", "context": {"cwd": cwd}}),
        ("user.message", {"content": "Build it."}),
        ("session.usage_record", {"usage": {"inputTokens": 100, "cacheReadTokens": 90, "outputTokens": 5}}),
        ("assistant.message", {"model": "m", "content": "", "toolRequests": [call]}),
        ("assistant.message", {"content": "A subagent's words.", "parentToolCallId": "c"}),
        ("tool.execution_complete", {"toolCallId": "c", "success": False, "error": {"message": "boom"}}),
        ("session.compaction_complete", {"success": True, "summaryContent": "So far."}),
    ]
    return [{"type": kind, "data": data} for kind, data in events]


PLACES = {
    pi: ".pi/agent/sessions/--work--/s.jsonl",
    qwen: ".qwen/projects/-work/chats/s.jsonl",
    copilot: ".copilot/session-state/s/events.jsonl",
}


@pytest.mark.parametrize("client", PLACES, ids=lambda client: client.__name__)
def test_a_transcript_is_found_by_its_project_and_read(client, home, tmp_path, monkeypatch):
    for variable in ("PI_CODING_AGENT_DIR", "QWEN_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(variable, raising=False)
    path = home.parent / PLACES[client]
    write_lines(path, [record | TIME for record in client(str(tmp_path / "work"))])
    path.write_bytes(path.read_bytes() + b'{"torn')
    assert find(tmp_path / "other").paths == []

    tally = Tally()
    first, second = read(find(tmp_path / "work").paths, tally)
    asked, called, answered = (message["content"] for message in first.messages)
    assert (first.client, first.model, text_of(asked)) == (client.__name__, "m", "Build it.")
    assert [(block["name"], block["input"]) for block in called] == [("bash", {"command": "make"})]
    assert (text_of(answered[0]["content"]), answered[0]["is_error"]) == ("boom", True)
    assert first.usage[1] == Usage(input=10, read=90, output=5)
    assert "So far." in text_of(second.messages[0]["content"])
    assert (tally.torn.total(), tally.unknown.total()) == (1, 0)
