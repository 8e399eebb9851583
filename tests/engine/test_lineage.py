"""What is carried from one request to the next only saves time."""

import json
from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st
from support.dialects import DIALECTS, Step

from infold.engine import lineage
from infold.wire import breakpoints, formats
from infold.wire import request as wire_request
from infold.wire.model import digest
from infold.wire.reader import Reader

STEPS = st.builds(
    Step,
    st.sampled_from(["ok", "ok", "failed", "", "half a pair \ud83d", "a longer result\n" * 9]),
    st.sampled_from(["Bash", "Read"]),
    st.sampled_from([{}, {"command": "ls"}]),
    st.sampled_from(["", "", "call_5"]),
    st.booleans(),
)
ENTRIES = st.one_of(STEPS, STEPS, st.sampled_from(["Go on.", "<system-reminder>Be brief.</system-reminder>"]))
MOVES = st.sampled_from(["go on"] * 5 + ["retry", "fork", "rewind", "prune", "edit", "change model", "follow"])
MODELS = "claude-sonnet-4-5", "claude-unknown-9"


def spelled(dialect, entries, more):
    """The steps as a request, with what the user said in between."""
    body, name = dialect.request(**more), formats.WIRES[dialect.name].history
    opening = len(body[name])
    for entry in entries:
        if isinstance(entry, Step):
            added = dialect.request(entry)[name][opening:]
        else:
            added = dialect.request(ask=entry)[name][-1:]
        for item in body[name][-1:]:  # The breakpoint moves on.
            for block in item["content"] if isinstance(item.get("content"), list) else ():
                block.pop("cache_control", None)
        body[name] += added
    return json.dumps({key: body[key] for key in sorted(body, key=lambda key: key != name)}).encode()


def facts(request, history):
    slots = [
        (s.index, s.block.digest, s.result.text, s.result.path, s.call, s.lineage, s.identity, s.reply)
        for s in history.slots
    ]
    uncomparable = "slots", "items", "chain", "key_chain", "story_chain"
    rest = [getattr(history, name) for name in history.__struct_fields__ if name not in uncomparable]
    return slots, rest, request.starts, request.model, request.traits, breakpoints.free_slots(request)


@given(st.sampled_from(DIALECTS), st.lists(ENTRIES, min_size=5, max_size=8), st.data())
def test_a_carried_walk_equals_a_cold_one(dialect, opening, data):
    wire, branches, more, read = formats.WIRES[dialect.name], [opening], {}, []
    reader, tracer = Reader(), lineage.Tracer()
    for move in ["retry", "go on", *data.draw(st.lists(MOVES, min_size=4, max_size=12))]:
        entries = data.draw(st.sampled_from(branches))
        at, now = data.draw(st.integers(0, len(entries))), more
        match move:
            case "go on":
                entries += data.draw(st.lists(ENTRIES, min_size=1, max_size=3))
            case "fork":
                branches.append(entries := [*entries[:at], data.draw(ENTRIES)])
            case "rewind":
                del entries[-data.draw(st.integers(1, 3)) :]
            case "prune":
                del entries[at : at + 2]
            case "edit":
                entries[at : at + 1] = [data.draw(ENTRIES)]
            case "change model":
                more = now = {"model": data.draw(st.sampled_from(MODELS))}
            case "follow":
                now = more | {"previous_response_id": "resp_1", "thread": "thread_1"}
        request = reader.read(wire, spelled(dialect, entries, now), dialect.path)
        history = tracer.trace(request, {})
        read.append((request, history, deepcopy(facts(request, history))))
    for request, history, carried in read:
        cold = wire_request.read(wire, request.body, dialect.path)
        assert carried == facts(cold, lineage.trace(cold, {}))
        assert carried == facts(request, history), "and no later request has changed it"
        digests = [item.digest for item in cold.items]  # The recipe of stored keys.
        assert history.keys == [digest(cold.traits.follows, *digests[:end]) for end in range(len(digests) + 1)]


def test_a_history_is_carried_forward_but_not_past_a_rewind(dialect):
    wire, steps = formats.WIRES[dialect.name], [Step(f"result {n}") for n in range(8)]
    reader, tracer, first_slots = Reader(), lineage.Tracer(), []
    for entries in steps[:7], steps, steps[:7], [*steps[:5], Step("edited"), *steps[6:]]:
        slots = tracer.trace(reader.read(wire, spelled(dialect, entries, {}), dialect.path), {}).slots
        assert [slot.result.text for slot in slots] == [step.result for step in entries]
        first_slots.append(slots[0])
    assert first_slots[0] is first_slots[1]


def test_an_item_with_a_breakpoint_is_known_again_in_a_retry_but_is_not_kept_for_long():
    def last_item(text, **mark):
        message = {"role": "user", "content": [{"type": "text", "text": text, **mark}]}
        return reader.read(formats.MESSAGES, json.dumps({"messages": [message]}).encode()).items[-1]

    reader, mark = Reader(), {"cache_control": {"type": "ephemeral"}}
    plain, marked = last_item("first"), last_item("first", **mark)
    assert last_item("first", **mark) is marked
    for letter in "abcd":
        last_item(letter * 600_000, **mark)
    assert last_item("first") is plain
    assert last_item("first", **mark) is not marked
