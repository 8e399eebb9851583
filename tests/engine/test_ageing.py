"""Ageing, through the real engine. Each test lists what a client sends, and when."""

import base64
import json
import struct
import time

import pytest
from support.dialects import CHAT, MESSAGES, Step, results_in
from support.loopback import proxying
from support.samples import omits, rows, source

import infold
from infold import markers, settings
from infold.engine import Engine
from infold.store import open_store
from infold.wire import formats
from infold.wire.model import Answer, Usage

PAUSE, DAY = 400, 86_400


def read(number, functions=60, **more):
    return Step(source(functions, number), "Read", {"file_path": f"src/part{number}.py"}, **more)


def chores(count, start=0, **more):
    return [Step("ok", arguments={"command": f"./chore {n}"}, **more) for n in range(start, start + count)]


def aged(views):
    return [at for at, view in enumerate(views) if "outline of this result" in view]


def breakpoints(body):
    return [at for at, (block, _) in enumerate(MESSAGES.holders(json.loads(body))) if "cache_control" in block]


def saying(body, words):
    """The model has answered, and the user goes on."""
    del body["messages"][-1]["content"][-1]["cache_control"]
    said = {"type": "text", "text": words, "cache_control": {"type": "ephemeral"}}
    body["messages"] += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": [said]}]
    return body


class Client:
    def __init__(self, dialect=MESSAGES, **flags):
        self.now, self.dialect, self.flags = 1e9, dialect, flags
        self.restart()

    def restart(self):
        chosen = settings.load(**self.flags)
        self.engine = Engine(chosen, open_store(chosen), clock=lambda: self.now)

    def post(self, body, after=5):
        self.now += after
        exchange = self.engine.prepare(formats.WIRES[self.dialect.name], json.dumps(body).encode(), self.dialect.path)
        self.body, self.gate = exchange.body, self.engine.answered(exchange, Answer(200)).row.gate
        assert not self.engine.faults.counts
        return results_in(self.dialect, exchange.body)

    def send(self, steps, after=5, **more):
        return self.post(self.dialect.request(*steps, **more), after)

    def play(self, steps, start=1, **more):
        """One call for each step. Returns the views of each call."""
        return [self.send(steps[:length], **more) for length in range(start, len(steps) + 1)]


def edits(calls):
    return [at for at in range(1, len(calls)) if calls[at][: len(calls[at - 1])] != calls[at - 1]]


STEPS = [read(0), read(1), *chores(4), read(2)]


def test_a_pause_ages_old_results_and_they_stay_aged(dialect):
    client, later = Client(dialect), [*STEPS, *chores(3, 10)]
    assert not edits(client.play(STEPS)), "history that is warm is not compressed again"
    views = client.send(later[:8], after=DAY)
    assert aged(views) == [0, 1] and client.gate.startswith("aged: the cache is cold, gain ")
    assert client.engine.original(markers.ids_in(views[0])[0]) == STEPS[0].result
    client.restart()
    assert not edits([views, *client.play(later, start=9)])


def test_a_restart_neither_forgets_a_pause_nor_invents_one():
    client = Client()
    client.play(STEPS)
    client.restart()
    assert not aged(client.send([*STEPS, *chores(1, 10)], after=250))
    client.restart()
    assert aged(client.send([*STEPS, *chores(2, 10)], after=PAUSE)) == [0, 1, 6]


def test_the_lifetime_is_the_one_that_the_request_asked_for():
    def lasting(steps):
        return json.loads(json.dumps(MESSAGES.request(*steps)).replace('"ephemeral"', '"ephemeral", "ttl": "1h"'))

    client = Client()
    for length in range(1, 7):
        client.post(lasting(STEPS[:length]))
    assert not aged(client.post(lasting(STEPS), after=PAUSE))
    assert aged(client.post(lasting([*STEPS, *chores(1, 10)]), after=3700))
    assert client.body.count(b'"1h"') == client.body.count(b"cache_control") == 3


@pytest.mark.parametrize(("flags", "more"), [({"mode": "append"}, {}), ({}, {"unfold": False})])
def test_nothing_is_outlined_in_append_mode_or_without_a_way_back(flags, more):
    client = Client(**flags)
    assert not edits([*client.play(STEPS, **more), client.send([*STEPS, *chores(1, 10)], after=DAY, **more)])


def test_outlines_are_undone_when_the_unfold_tool_goes():
    client = Client(cache_alive=0)
    assert aged(client.play(STEPS)[-1])
    assert client.send(STEPS, unfold=False)[0] == STEPS[0].result


def test_history_under_bound_thinking_is_never_edited():
    client = Client(remaining_calls=1000)
    steps = [read(0, thinking=True), *chores(9, thinking=True)]
    calls = client.play(steps[:-1], model="claude-opus-5-6")
    assert not edits([*calls, client.send(steps, after=DAY, model="claude-opus-5-6")])
    assert client.gate == "kept: thinking is bound to this history"


def test_instructions_unfolded_text_excluded_tools_and_files_in_hand_stay():
    fetched = f"{markers.unfolded(markers.id_of('x'), 'whole')}\n{source(60, 5)}"
    steps = [
        Step(source(60, 3), "Read", {"file_path": "AGENTS.md"}),
        Step(source(60, 4), "Task", {"prompt": "Look around."}),
        Step(fetched),
        Step(source(60, 6), "precious"),
        read(0),
        read(1),
        *chores(5),
        Step("Done.", "Edit", {"file_path": "/home/me/src/part0.py", "old_string": "a", "new_string": "b"}),
    ]
    client = Client(exclude_tools="precious")
    client.play(steps[:-1])
    views = client.send(steps, after=PAUSE)
    assert views[:5] == [step.result for step in steps[:5]] and aged(views) == [5]


def test_text_that_a_live_view_refers_to_is_never_hidden():
    again = Step(STEPS[0].result, arguments={"command": "cat copy.py"})
    few = Step("\n".join(STEPS[1].result.split("\n")[:24]), arguments={"command": "head -24 copy.py"})
    steps = [*STEPS[:6], again, few]
    client = Client()
    before = client.play(steps)[-1]
    assert "same as" in before[6] and "same as" in before[7]
    after = client.post(saying(MESSAGES.request(*steps), "Go on."), after=PAUSE)
    assert (after[0], after[6]) == (before[0], before[6])
    assert aged(after) == [1] and after[7] == few.result


def test_a_warm_fork_is_untouched_when_its_sibling_ages():
    client, ours, theirs = Client(), [*STEPS, *chores(2, 10)], [*STEPS, *chores(4, 20)]
    client.play(ours[:-1])
    warm = [client.send(theirs[:length], after=200) for length in (8, 9, 10)]
    assert aged(client.send(ours))
    assert not edits([*warm, client.send(theirs)])


@pytest.mark.parametrize("system", ["You are a subagent.", None])
def test_a_fork_with_no_result_of_its_own_cannot_age_its_warm_parent(system):
    client = Client()
    before = client.play(STEPS)[-1]
    if system is None:  # The parent stays warm by talking, while the fork's own start goes cold.
        for words in ("One.", "Two."):
            client.post(saying(saying(MESSAGES.request(*STEPS), "Wait."), words), after=200)
    client.post(saying(MESSAGES.request(*STEPS, **({"system": system} if system else {})), "Sum it up."))
    assert client.send([*STEPS, *chores(1, 10)])[:-1] == before


def test_a_long_warm_conversation_ages_in_few_batches_behind_a_breakpoint():
    client, calls, anchors = Client(), [], []
    steps = [step for n in range(12) for step in (read(n), *chores(4, 4 * n))]
    for length in range(1, len(steps) + 1):
        calls.append(client.send(steps[:length]))
        anchors.append(breakpoints(client.body)[:-1])
    first, *later = edits(calls)
    assert 1 <= len(later) <= 4 and not any(anchors[:first]) and all(len(each) == 1 for each in anchors[first:])
    for at in later:
        [anchor] = anchors[at - 1]
        assert anchors[at] == [anchor] and calls[at][: anchor + 1] == calls[at - 1][: anchor + 1]


def test_settings_fix_r_and_p(tmp_path):
    steps = [read(0), Step(source(60, 1), "Task", {"prompt": "Report."}), *chores(4)]

    def ages(**flags):
        return bool(aged(Client(home=tmp_path / str(flags), **flags).play(steps)[-1]))

    assert ages(remaining_calls=200) and not ages(remaining_calls=3)
    assert ages(remaining_calls=3, cache_alive=0)


def test_r_follows_this_users_past_conversations():
    client = Client()

    def remaining():
        plan = client.engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(*chores(4))).encode()).plan
        return plan.snapshot.lengths.remaining(plan.turn.calls)

    at_first = remaining()
    for conversation in range(8):
        client.play(chores(4, 10 * conversation))
    client.restart()
    client.play(chores(2, 100))
    assert remaining() < 0.8 * at_first


def test_nearing_the_window_ages_at_a_loss():
    client = Client(CHAT, remaining_calls=1)
    steps = [*(read(n, 200) for n in range(9)), *chores(1)]
    calls = []
    while not edits(calls):
        calls.append(client.send(steps[: len(calls) + 1], model="local-128k"))
    assert client.gate == "aged: the context nears the window" and len(calls) > 7


def test_one_screenshot_does_not_switch_the_gate_off():
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1280, 800)
    picture = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(header + b"\x9f" * 10**6).decode()}
    client, steps = Client(remaining_calls=20), [read(0), *chores(5)]
    for length in range(1, len(steps) + 1):
        body = MESSAGES.request(*steps[:length])
        if length > 1:
            body["messages"][4]["content"].insert(1, {"type": "image", "source": picture})
        views = client.post(body)
    assert aged(views) == [0] and picture["data"].encode() in client.body


@pytest.mark.parametrize("unfold", [True, False])
def test_a_result_that_was_sent_before_infold_saw_it_is_folded_only_by_the_gate(unfold):
    client, steps = Client(), [Step(rows()), *chores(2)]
    assert client.send(steps[:2], unfold=unfold)[0] == rows()
    view = client.send(steps, after=PAUSE, unfold=unfold)[0]
    assert len(view) < len(rows()) / 2 and omits(view) == unfold


@pytest.mark.parametrize(("idle", "ages"), [(PAUSE, True), (5, False), (float("nan"), False), ("soon", False)])
def test_a_library_caller_states_the_pause(idle, ages):
    done = infold.compress(MESSAGES.request(*STEPS), idle_seconds=idle)
    assert bool(aged(results_in(MESSAGES, done.output))) == ages == done.gate.startswith("aged")


async def test_the_proxy_ages_after_a_pause_and_a_restart_changes_no_byte(provider, monkeypatch):
    later = [*STEPS, *chores(2, 10)]
    async with proxying(provider) as rig:
        assert not edits([await rig.views(MESSAGES, MESSAGES.request(*STEPS[:length])) for length in range(1, 8)])
        monkeypatch.setattr(time, "time", lambda clock=time.time: clock() + PAUSE)
        views = await rig.views(MESSAGES, MESSAGES.request(*later[:-1]))
        row = (await rig.rows())[-1]
    assert aged(views) == [0, 1] and row.gate.startswith("aged") and sum(act.aged for act in row.acts) == 2
    async with proxying(provider) as rig:
        assert (await rig.views(MESSAGES, MESSAGES.request(*later)))[:-1] == views


def test_a_side_request_cannot_age_a_parent_whose_call_is_in_flight():
    client, steps = Client(), [*STEPS, *chores(1, 10)]
    client.play(STEPS)
    parent = client.engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(*steps)).encode())
    for replica in client, Client():
        replica.now = client.now
        replica.post(saying(MESSAGES.request(*steps, model="claude-haiku-4-5"), "Sum it up."))
    assert client.send([*steps, *chores(1, 20)])[:-1] == results_in(MESSAGES, parent.body)


@pytest.mark.parametrize("unfold", [True, False])
def test_a_large_dump_under_a_short_suffix_is_folded_in_a_warm_cache(unfold):
    client, dump = Client(remaining_calls=12), Step(rows(3000))
    view = client.send([dump, "ok"], unfold=unfold)[0]
    assert len(view) < len(dump.result) / 2 and client.gate.startswith("aged: it pays")


def test_replayed_thinking_counts_in_what_a_batch_must_write_again(tmp_path):
    def ages(thinking):
        client = Client(home=tmp_path / str(thinking), remaining_calls=20)
        steps = [read(0), *chores(6, thinking=True)]
        for length in range(1, len(steps) + 1):
            client.now += 5
            body = json.dumps(MESSAGES.request(*steps[:length])).encode()
            exchange = client.engine.prepare(formats.MESSAGES, body)
            prompt = exchange.tokens_after + thinking * (length - 1)
            client.engine.answered(exchange, Answer(200, Usage(read=prompt, output=thinking + 30)))
        return bool(aged(results_in(MESSAGES, exchange.body)))

    assert ages(thinking=0) and not ages(thinking=5000)


def test_a_rules_file_ages_only_once_a_later_read_shows_all_of_it():
    rules = Step(source(60, 3), "Read", {"file_path": "AGENTS.md"})
    client, steps = Client(), [rules, rules, *chores(6)]
    client.play(steps[:-1])
    views = client.send(steps, after=PAUSE)
    assert views.count(rules.result) == 1
