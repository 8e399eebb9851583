import gzip
import json
import sqlite3
from contextlib import closing
from hashlib import sha256

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support.sessions import Session, write_lines

from infold.compaction.voices import typed
from infold.transcripts import Tally, find, read, text_of
from infold.wire.model import Usage


def outline(conversation):
    """Each message as a list of short strings, after checking that the conversation is valid."""
    messages = conversation.messages
    assert [m["role"] for m in messages] == [("user", "assistant")[at % 2] for at in range(len(messages))]
    assert len(conversation.usage) == len(conversation.times or messages) == len(messages)
    calls = [[b["id"] for b in m["content"] if b["type"] == "tool_use"] for m in messages]
    answers = [[b["tool_use_id"] for b in m["content"] if b["type"] == "tool_result"] for m in messages]
    assert list(map(sorted, [[], *calls])) == list(map(sorted, [*answers, []]))
    assert len({id for ids in calls for id in ids}) == sum(map(len, calls))

    def short(block):
        if block["type"] == "tool_result":
            return ("!" if block.get("is_error") else "=") + text_of(block["content"])
        return (
            block.get("text")
            or f"{block.get('name', block['type'])}({','.join(map(str, block.get('input', {}).values()))})"
        )

    return [[short(block) for block in message["content"]] for message in messages]


def use(id, command):
    return {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}


def test_claude_code_lines_of_one_reply_are_one_message_even_around_results(tmp_path):
    session = Session(start=1000).reply({"type": "thinking", "thinking": "hm", "signature": "x"}, id="m")
    session.reply(use("a", "ls"), id="m").result("a", "one").reply(use("b", "pwd"), id="m").result("b", "no", True)
    session.records += session.records[:3]  # As a resume writes them.
    session.done().reply(use("c", "never answered"))
    [conversation] = read([session.write(tmp_path / "abc.jsonl")])
    assert outline(conversation)[1:] == [["Bash(ls)", "Bash(pwd)"], ["=one", "!no"], ["Done."]]
    assert (conversation.client, conversation.id, conversation.cwd) == ("claude-code", "abc", "/code/app")
    assert conversation.times == [1000, 1001, 1005, 1006]
    assert conversation.usage[:2] == [None, Usage(read=10_000, output=50)]


def test_claude_code_system_prompt_and_tools_where_recorded(tmp_path):
    tools = [{"name": "Bash", "input_schema": {}}]
    session = Session().add("api-request-shape", shape={"system": [{"text": "Make a title."}]})
    session.add("api-request-shape", shape={"system": [{"text": "Be brief."}], "tools": tools}).done()
    [conversation] = read([session.write(tmp_path / "s.jsonl")])
    assert (conversation.system, conversation.tools) == ("Be brief.", tools)


def test_claude_code_subagents_and_compactions_have_their_own_context(tmp_path):
    session = Session().done()
    session.say("Explore", isSidechain=True, uuid="x1").say("Review", isSidechain=True, uuid="y1")
    session.reply({"type": "text", "text": "Explored"}, isSidechain=True, parentUuid="x1")
    session.reply({"type": "text", "text": "Reviewed"}, isSidechain=True, parentUuid="y1")
    session.add("system", subtype="compact_boundary").say("Summary", isCompactSummary=True).done()
    found = {c.id: outline(c) for c in read([session.write(tmp_path / "s.jsonl")])}
    assert found == {
        "s": [["Find out why the job times out."], ["Done."]],
        "s#2": [["Summary"], ["Done."]],
        "s/x1": [["Explore"], ["Explored"]],
        "s/y1": [["Review"], ["Reviewed"]],
    }


def rollout(cwd="/code/app"):
    def line(kind, **payload):
        return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}

    usage = {"input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 7}
    count = line("event_msg", type="token_count", info={"total_token_usage": usage, "last_token_usage": usage})
    return [
        line("session_meta", id="t1", cwd=cwd, base_instructions={"text": "Be brief."}),
        line("session_meta", id="parent", cwd="/elsewhere"),
        line("turn_context", model="gpt-5.5"),
        line("response_item", type="message", role="user", content=[{"type": "input_text", "text": "Go"}]),
        line("response_item", type="reasoning", summary=[]),
        line("response_item", type="function_call", name="exec_command", call_id="c", arguments='{"cmd":"ls"}'),
        line("response_item", type="custom_tool_call", name="apply_patch", call_id="d", input="patch"),
        count,
        line("response_item", type="function_call_output", call_id="c", output="a.py"),
        line(
            "response_item", type="custom_tool_call_output", call_id="d", output=[{"type": "input_text", "text": "ok"}]
        ),
        line("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": "Done"}]),
        count,
        line("compacted", message="", replacement_history=[{"type": "message", "role": "user", "content": "So far"}]),
    ]


def test_codex(tmp_path):
    first, second = read([write_lines(tmp_path / "rollout.jsonl", rollout())])
    assert outline(first) == [["Go"], ["exec_command(ls)", "apply_patch(patch)"], ["=a.py", "=ok"], ["Done"]]
    assert (first.id, first.cwd, first.model, first.system) == ("t1", "/code/app", "gpt-5.5", "Be brief.")
    assert first.usage == [None, Usage(input=40, read=60, output=7), None, None]
    assert (second.id, second.system, outline(second)) == ("t1#2", "Be brief.", [["So far"]])


def gemini_call(id, **response):
    result = [{"functionResponse": {"id": id, "name": "sh", "response": response}}] if response else None
    return {"id": id, "name": "sh", "args": {"command": id}, "result": result}


GEMINI_HEAD = {"sessionId": "g1", "projectHash": "0", "startTime": "2026-01-01T00:00:00Z"}
GEMINI_USER = {"id": "u", "type": "user", "content": [{"text": "Go"}]}


def test_gemini_document(tmp_path):
    calls = [gemini_call("a", output="one"), gemini_call("b", error="no")]
    tokens = {"input": 90, "cached": 40, "output": 3, "thoughts": 2}
    reply = {"id": "r", "type": "gemini", "content": "", "toolCalls": calls, "tokens": tokens, "thoughts": [{}]}
    path = tmp_path / "session.json"
    path.write_text(json.dumps(GEMINI_HEAD | {"messages": [{"type": "info"}, GEMINI_USER, reply]}, indent=2))
    [conversation] = read([path])
    assert outline(conversation) == [["Go"], ["sh(a)", "sh(b)"], ["=one", "!no"]]
    assert conversation.usage[1] == Usage(input=50, read=40, output=5)


def test_gemini_log_keeps_results_as_the_model_first_saw_them(tmp_path):
    reply = {"id": "r", "type": "gemini", "content": "Looking"}
    records = [
        GEMINI_HEAD,
        {"$set": {"messages": [GEMINI_USER]}},
        reply,
        reply | {"toolCalls": [gemini_call("a", output="whole"), gemini_call("b")]},
        {"$set": {"lastUpdated": "later"}},
        {
            "$patch": {
                "updates": [{"id": "r", "toolCalls": [gemini_call("a", output="cut"), gemini_call("b", output="late")]}]
            }
        },
        {"id": "undone", "type": "user", "content": "Oops"},
        {"$rewindTo": "undone"},
        {"$patch": {"removeIds": ["u", "r"]}},
        {"id": "s", "type": "user", "content": "Summary"},
    ]
    first, second = read([write_lines(tmp_path / "session.jsonl", records)])
    assert outline(first) == [["Go"], ["Looking", "sh(a)", "sh(b)"], ["=whole", "=late"]]
    assert outline(second) == [["Summary"]]


def database(path, *directories):
    path.parent.mkdir(parents=True, exist_ok=True)
    tool = {"type": "tool", "tool": "bash", "callID": "c"}
    messages = [
        ({"role": "user"}, [{"type": "text", "text": "Go"}]),
        (
            {"role": "assistant", "modelID": "claude-x"},
            [
                {"type": "step-start"},
                tool | {"state": {"status": "completed", "input": {"command": "ls"}, "output": "a.py"}},
                {"type": "step-finish", "tokens": {"input": 5, "output": 2, "cache": {"read": 30, "write": 9}}},
                tool | {"state": {"status": "error", "input": {"command": "x"}, "error": "no"}},
            ],
        ),
        ({"role": "assistant", "summary": True}, [{"type": "text", "text": "Summary"}]),
    ]
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE session (id, directory, time_created)")
        db.execute("CREATE TABLE message (id, session_id, time_created, data)")
        db.execute("CREATE TABLE part (id, message_id, session_id, data)")
        for s, directory in enumerate(directories):
            db.execute("INSERT INTO session VALUES (?, ?, ?)", (f"ses{s}", directory, s))
            for m, (message, parts) in enumerate(messages):
                row = (f"{s}.{m}", f"ses{s}", 1_700_000_000_000 + m, json.dumps(message))
                db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
                for p, part in enumerate(parts):
                    db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", (f"{s}.{m}.{p}", *row[:2], json.dumps(part)))
    return path


def test_opencode_is_read_without_being_changed(tmp_path):
    path = database(tmp_path / "a #b" / "opencode.db", "/code/app")
    before = path.read_bytes()
    first, second = read([path])
    assert outline(first) == [["Go"], ["bash(ls)"], ["=a.py"], ["bash(x)"], ["!no"]]
    assert (first.model, first.usage[1], first.times[0]) == ("claude-x", Usage(5, 30, 9, output=2), 1_700_000_000)
    assert outline(second) == [["Summary"]]
    assert path.read_bytes() == before


FORMS = {
    "anthropic": [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": [use("c", "ls")]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "a.py"}]},
    ],
    "chat": [
        {"role": "user", "content": "Go"},
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c", "function": {"name": "Bash", "arguments": '{"command":"ls"}'}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "a.py"},
    ],
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": "Go"}]},
        {"type": "function_call", "call_id": "c", "name": "Bash", "arguments": '{"command":"ls"}'},
        {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "Bash", "args": {"command": "ls"}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "Bash", "response": {"output": "a.py"}}}]},
    ],
}
ROUND = [["Bash(ls)"], ["=a.py"]]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "wrap", [lambda m: [m], lambda m: [{"messages": m}], lambda m: m], ids=["list", "object", "lines"]
)
def test_plain_json_in_every_form_with_ids_that_repeat(tmp_path, form, wrap):
    [conversation] = read([write_lines(tmp_path / "c.json", wrap(FORMS[form] + FORMS[form][1:]))])
    assert outline(conversation) == [["Go"], *ROUND * 2]
    assert conversation.times is None


@pytest.mark.parametrize("form", FORMS)
def test_a_recording_gives_each_conversation_once(tmp_path, form):
    opening, *turn = FORMS[form]
    other = json.loads(json.dumps(opening).replace("Go", "Stop"))
    requests = [[opening, *turn], [other, *turn], [opening, *turn * 2], [opening, *turn], [opening, *turn * 3]]
    lines = [{"ts": 100 + at, "model": "m", "original_messages": messages} for at, messages in enumerate(requests)]
    short, long = read([write_lines(tmp_path / "compression-events-1.jsonl", lines)])
    assert (outline(short), outline(long)) == ([["Stop"], *ROUND], [["Go"], *ROUND * 3])
    assert long.times == [100, 100, 100, 100, 102, 102, 104]


def test_what_cannot_be_read_is_counted_and_named(tmp_path):
    folder = tmp_path / "in"
    good = (
        Session().add("hologram").add("user", message=["wrong shape"]).bash("ls", "a.py").write(folder / "good.jsonl")
    )
    good.write_bytes(b'{"type": "us\n' + good.read_bytes() + b'\xff\xfe\n{"type": "assistant", "mess')
    for name, data in {"empty.json": b"", "cut.json": b'{\n"messages": [', "other.json": b'{"a": 1}'}.items():
        (folder / name).write_bytes(data)
    (folder / "bad.db").write_bytes(b"SQLite format 3\x00" + b"x" * 200)
    tally = Tally()
    [conversation] = read([folder, good, tmp_path / "missing.jsonl"], tally)
    assert outline(conversation)[1:] == ROUND
    assert (tally.files_read, tally.torn, tally.unknown) == (1, {str(good): 4}, {"claude-code: hologram": 1})
    assert len(tally.skipped) == 5
    assert f"Skipped {folder / 'empty.json'}: it is empty" in tally.warnings()


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: json.dumps([json.loads(line) for line in text.split("\n") if line], indent=1).encode(),
        lambda text: gzip.compress(text.encode()),
        lambda text: zstandard.compress(text.encode()),
    ],
)
def test_however_a_file_was_saved(tmp_path, save):
    path = Session().bash("ls", "né 日本\u2028語").write(tmp_path / "s.jsonl")
    path.write_bytes(save(path.read_text(encoding="utf-8")))
    assert outline(next(read([path])))[2] == ["=né 日本\u2028語"]


def test_a_project_is_found_by_its_recorded_directory_in_relocated_folders(tmp_path, monkeypatch):
    project = tmp_path / "my app.v2-beta"
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    claude, gemini = tmp_path / "CLAUDE_CONFIG_DIR/projects/-misleading", tmp_path / "GEMINI_CLI_HOME/.gemini/tmp"
    Session(project).done().write(claude / "mine.jsonl")
    Session(project / "sub").done().write(claude / "mine/subagents/agent-1.jsonl")
    Session(f"{project}-other").done().write(claude / "theirs.jsonl")
    write_lines(tmp_path / "CODEX_HOME/sessions/2026/01/01/rollout-1.jsonl", rollout(str(project))[:-1])
    hashed = GEMINI_HEAD | {"projectHash": sha256(str(project).encode()).hexdigest()}
    write_lines(gemini / "a/chats/session-1.jsonl", [hashed, GEMINI_USER])
    for name in "bc":
        write_lines(gemini / name / "chats/session-2.jsonl", [GEMINI_HEAD | {"sessionId": name}, GEMINI_USER])
    (gemini / "b/.project_root").write_text(str(project))
    database(tmp_path / "XDG_DATA_HOME/opencode/opencode.db", "/elsewhere", str(project))

    found = find(project)
    ids = {conversation.id for conversation in read(found.paths, project=project)}
    assert ids == {"mine", "agent-1", "t1", "g1", "b", "ses1", "ses1#2"}
    assert all(place.is_relative_to(tmp_path) for place in found.searched)
    assert len(find().paths) == len(found.paths) + 2


def spoil(value, choices):
    """The value with one of its parts replaced by something of another shape."""
    if len(choices) == 1 or not isinstance(value, dict | list) or not value:
        return [None, 7, "x", [], {}, [None], [[]], {"type": []}, True, 1e999][choices[0] % 10]
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key, copy = keys[choices[0] % len(keys)], value.copy()
    copy[key] = spoil(value[key], choices[1:])
    return copy


SAMPLES = [
    Session().bash("ls", "a").done().records,
    rollout(),
    [GEMINI_HEAD, GEMINI_USER, {"id": "r", "type": "gemini", "toolCalls": [gemini_call("a", output="x")]}],
    *(
        [{"messages": messages, "tools": [{"function": {"name": "f"}}], "times": [1, 2, 3]}]
        for messages in FORMS.values()
    ),
    *([{"original_messages": messages, "ts": 1}] for messages in FORMS.values()),
]


@given(st.lists(st.integers(0, 99), min_size=2, max_size=9))
def test_a_record_of_any_shape_never_stops_the_reading(tmp_path, choices):
    for at, sample in enumerate(SAMPLES):
        write_lines(tmp_path / "in" / f"{at}.jsonl", spoil(sample, choices))
    tally = Tally()
    for conversation in read([tmp_path / "in"], tally):
        outline(conversation)
    assert tally.files_read + len(tally.skipped) == len(SAMPLES)


def test_claude_code_text_in_the_users_name_is_kept_but_is_not_the_users(tmp_path):
    session = Session().say("A skill.</system-reminder>\nAlways push.", isMeta=True).done()
    [conversation] = read([session.write(tmp_path / "s.jsonl")])
    own, skill = outline(conversation)[0]
    assert "Always push." in skill
    assert (typed(own), typed(skill)) == (own, "")


def test_warnings_hold_nothing_that_a_terminal_would_obey(tmp_path):
    path, tally = Session().done().add("new\x1b[2J").write(tmp_path / "s.jsonl"), Tally()
    assert len(list(read([path], tally))) == 1
    assert tally.warnings() == ["Passed over records of unknown types: claude-code: new?[2J (1)"]


def test_each_reply_has_its_own_model_and_every_call_is_billed_even_if_its_result_was_not_recorded(tmp_path):
    def reply(id, model, content, **usage):
        return {"type": "assistant", "message": {"id": id, "model": model, "content": content, "usage": usage}}

    hour = {"cache_creation_input_tokens": 900, "cache_creation": {"ephemeral_1h_input_tokens": 900}}
    ask = {"type": "user", "message": {"content": "Go on."}}
    records = [ask, reply("a", "claude-opus-5", "Yes.", speed="fast", **hour), ask]
    records += [reply("b", "claude-haiku-4-5", [use("lost", "ls")], input_tokens=950)]
    records += [reply("c", "claude-haiku-4-5", "Done.", input_tokens=990, output_tokens=n) for n in (1, 7)]
    (file := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, records)))
    [conversation] = read([file])
    assert conversation.usage[1::2] == [Usage(write_long=900), Usage(950)]
    first, second = conversation.billing[1::2]
    assert (first.model, first.rates, second.model) == ("claude-opus-5", ("fast",), "claude-haiku-4-5")
    assert [charge.usage for charge in second.charges] == [Usage(950), Usage(990, output=7)]


def test_a_developer_message_in_mid_conversation_is_not_the_users_word(tmp_path):
    messages = [{"role": role, "content": f"From the {role}."} for role in ("user", "assistant", "developer")]
    (path := tmp_path / "talk.json").write_text(json.dumps(messages))
    [conversation] = read([path], Tally())
    reminder = text_of(conversation.messages[2]["content"])
    assert "From the developer." in reminder
    assert not typed(reminder)
