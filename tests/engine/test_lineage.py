"""What is carried from one request to the next only saves time."""

import json

from hypothesis import given
from hypothesis import strategies as st
from support.dialects import DIALECTS, Step

from infold.engine import lineage
from infold.wire import breakpoints, formats
from infold.wire import request as wire_request
from infold.wire.model import digest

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


def facts(request, frozen):
    history = lineage.trace(request, {}, frozen)
    slots = [
        (s.index, s.block.digest, s.result.text, s.result.path, s.call, s.lineage, s.identity, s.reply, s.new, s.bound)
        for s in history.slots
    ]
    rest = [getattr(history, name) for name in history.__slots__ if name != "slots"]
    return slots, rest, request.starts, request.model, request.traits, breakpoints.free_slots(request)


@given(st.sampled_from(DIALECTS), st.lists(ENTRIES, min_size=5, max_size=8), st.data())
def test_a_carried_walk_equals_a_cold_one(dialect, opening, data):
    wire, branches, more, read = formats.WIRES[dialect.name], [opening], {}, []
    wire_request._RECENT.clear()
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
        request = wire_request.read(wire, spelled(dialect, entries, now), dialect.path)
        frozen = data.draw(st.none() | st.integers(0, len(request.items)))
        read.append((request, frozen, bool(request.heirlooms), facts(request, frozen)))
    assert any(inherited for _, _, inherited, _ in read)
    for request, frozen, _, carried in read:
        wire_request._RECENT.clear()
        cold = wire_request.read(wire, request.body, dialect.path)
        assert not cold.heirlooms
        assert carried == facts(cold, frozen) == facts(request, frozen), "and no later request has changed it"
        digests = [item.digest for item in cold.items]  # The recipe of stored keys.
        keys = [digest(cold.traits.follows, *digests[:end]) for end in range(len(digests) + 1)]
        assert lineage.trace(request, {}).keys == keys


def test_a_walk_that_went_further_than_a_rewound_history_is_not_handed_on(dialect):
    wire, steps = formats.WIRES[dialect.name], [Step(f"result {n}") for n in range(8)]
    for entries in steps, steps[:7], [*steps[:5], Step("edited"), *steps[6:]]:
        request = wire_request.read(wire, spelled(dialect, entries, {}), dialect.path)
        assert [slot.result.text for slot in lineage.trace(request, {}).slots] == [step.result for step in entries]
