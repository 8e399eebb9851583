"""Typed edits give the same value as editing the parsed request, in any spelling, and never overlap."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from infold.wire import edits, formats
from infold.wire.edits import Add, Overlap, Replace, Splice
from infold.wire.request import read

SPELLINGS = st.sampled_from([{}, {"indent": 2}, {"separators": (",", ":")}, {"separators": (" , ", " : ")}])


def request_of(body, **spelling):
    return read(formats.MESSAGES, json.dumps(body, **spelling).encode() + b"\n")


def conversation(length):
    return {"model": "m", "messages": [{"role": "user", "content": [{"n": n}, {}]} for n in range(length)], "last": 1}


@given(st.integers(0, 4), st.data(), SPELLINGS)
def test_a_splice_is_a_slice_assignment(length, data, spelling):
    body = conversation(length)
    start = data.draw(st.integers(0, length))
    stop = data.draw(st.integers(start, length))
    values = data.draw(st.lists(st.integers(), max_size=2))
    edit = Splice(("messages",), start, stop, tuple(json.dumps(value).encode() for value in values))
    sent = edits.render(request_of(body, **spelling), [edit])
    body["messages"][start:stop] = values
    assert json.loads(sent) == body


@given(st.sets(st.integers(0, 4)), SPELLINGS)
def test_any_elements_can_be_removed_together(going, spelling):
    body = conversation(5)
    sent = edits.render(request_of(body, **spelling), edits.removals(("messages",), going))
    assert json.loads(sent)["messages"] == [each for at, each in enumerate(body["messages"]) if at not in going]


@given(SPELLINGS)
def test_edits_of_all_kinds_go_together_in_any_order(spelling):
    body = conversation(3)
    wanted = [
        Add((), "stream", b"true"),
        Add(("messages", 2, "content", 1), "first", b"1"),
        Add(("messages", 2, "content", 0), "second", b"2"),
        Replace(("messages", 2, "content", 0, "n"), b'"two"'),
        Splice(("messages", 1, "content"), 0, 1),
        Splice(("messages",), 0, 1, (b'"record"',)),
    ]
    sent = json.loads(edits.render(request_of(body, **spelling), wanted))
    assert sent["stream"] is True
    assert sent["messages"] == [
        "record",
        {"role": "user", "content": [{}]},
        {"role": "user", "content": [{"n": "two", "second": 2}, {"first": 1}]},
    ]


@pytest.mark.parametrize(
    "other", [Replace(("messages", 0, "role"), b'"x"'), Add(("messages", 1), "a", b"1"), Splice(("messages",), 1, 3)]
)
def test_edits_that_overlap_are_refused(other):
    with pytest.raises(Overlap):
        edits.render(request_of(conversation(3)), [Splice(("messages",), 0, 2), other])
