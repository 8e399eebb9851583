"""What infold adds to a conversation goes out as it was signed, through compactions, crashes and outages.

Each test is one short history on two replicas. `World` raises if the provider refuses a request.
"""

import json
from contextlib import closing
from random import Random

import pytest
from support.histories import apis, client
from support.histories.events import DAY, screenshot
from support.histories.replicas import Replica
from support.histories.world import World
from support.samples import rows
from support.signing import BOUND, UNBOUND

from infold import markers, settings
from infold.runtime import serving

DONE = {"type": "text", "text": "Done."}


@pytest.fixture
def world():
    with closing(World(settings.load(serve_unfold=True, defer_tools=True), apis.Messages())) as world:
        yield world


class Chat(client.Conversation):
    """Each method but `send` is one call to the model, and what the client then adds."""

    def __init__(self, world, unfold="absent", **traits):
        super().__init__(world.name("chat"), unfold=unfold, has_many_tools=True, **traits)
        self.world, self.replica = world, world.replicas[0]
        self.say("Do the task.")

    def send(self, **fields):
        return self.world.send(self, self.replica, **fields)

    def works(self, thinks=True, crashes=False):
        self.gets(self.send(), [*self._thinking(thinks), self._query()], late=crashes)
        if crashes:
            self.replica.restart()

    def answers(self, thinks=True):
        self.gets(self.send(), [*self._thinking(thinks), DONE])

    def unfolds(self, then_works=False, thinks_again=False, before_reply=lambda: None):
        """The model thinks and unfolds, of which the client sees nothing."""
        call = self.send()
        watcher = serving.watch(call.engine, call.exchange)
        id = markers.ids_in(json.dumps(call.sent))[0]
        unfold = {"type": "tool_use", "id": self.world.name("toolu_"), "name": "unfold", "input": {"id": id}}
        self.world.answer(call, [*self._thinking(True), unfold], watcher=watcher, goes_on=True)
        call = self.world.go_on(call, watcher)
        before_reply()
        self.gets(call, [*self._thinking(thinks_again), self._query() if then_works else DONE], watcher=watcher)

    def compacts(self, cut):
        """The provider's summary takes the place of the messages before `cut`."""
        self.messages, tail = self.messages[:cut], self.messages[cut:]
        summary = {"type": "compaction", "content": "The work so far.", "signature": self.world.name("compaction")}
        self.world.answer(self.send(compaction={"type": "summarize"}), [summary])
        self.messages = [{"role": "assistant", "content": [summary]}, *tail]

    def next_request(self):
        """As the provider gets it from the other replica, which knows only what is in the store."""
        self.replica = self.world.replicas[1]
        return self.send().sent

    def _thinking(self, thinks):
        return [{"type": "thinking", "thinking": "Hm.", "signature": self.world.name("signature")}] if thinks else []

    def _query(self):
        return {"type": "tool_use", "id": self.world.name("toolu_"), "name": "Bash", "input": {"command": "./list"}}

    def gets(self, call, blocks, **how):
        if not self.world.answer(call, blocks, **how):
            return
        self.add("assistant", *blocks)
        if blocks[-1] is DONE:
            self.say("Go on.")
        else:
            result = rows(300, len(self.messages))
            self.add("user", {"type": "tool_result", "tool_use_id": blocks[-1]["id"], "content": result})


def unfolds_in(request):
    return sum(block.get("name") == "unfold" for message in request["messages"] for block in message["content"])


def fail_store(replica, kind):
    replica.connection.outage, replica.connection.grace = kind, 0


@pytest.mark.parametrize("cut", [1, 3], ids=["later in the tail", "first in the tail"])
def test_a_compaction_keeps_the_unfold_behind_a_reply_that_was_only_text(world, cut):
    chat = Chat(world)
    chat.works()
    chat.unfolds()
    chat.works()
    chat.compacts(cut)
    assert unfolds_in(chat.next_request()) == 1


def test_it_keeps_that_unfold_for_later_thinking_that_the_client_never_saw(world):
    chat = Chat(world)
    chat.works()
    chat.unfolds()
    chat.unfolds(then_works=True)
    chat.compacts(1)
    assert unfolds_in(chat.next_request()) == 2


def test_it_keeps_the_unfold_behind_a_reply_whose_thinking_the_client_dropped_after_a_crash(world):
    chat = Chat(world)
    chat.works(thinks=False)
    chat.unfolds(thinks_again=True)
    chat.works(crashes=True)
    chat.drop_thinking(before=5)
    chat.compacts(3)
    assert unfolds_in(chat.next_request()) == 1


def test_a_reply_never_gets_the_unfold_of_a_retry_that_said_the_same(world):
    chat, retry = Chat(world), Chat(world)
    chat.works()
    retry.messages = chat.messages
    chat.answers(thinks=False)
    chat.works()
    retry.unfolds()
    assert unfolds_in(chat.next_request()) == 0


def test_unseen_thinking_leaves_no_gap_when_the_client_drops_all_that_it_saw(world):
    chat = Chat(world)
    chat.works()
    chat.unfolds()
    chat.answers()
    chat.unfolds()
    chat.drop_thinking(before=len(chat.messages))
    assert unfolds_in(chat.next_request()) == 2


@pytest.mark.parametrize("thinks", [True, False], ids=["signed", "unsigned"])
def test_the_same_tools_stay_deferred_after_a_crash_and_a_compaction(world, thinks):
    chat = Chat(world)
    tools = chat.send().sent["tools"]
    chat.works(thinks)
    chat.works(thinks, crashes=True)
    chat.compacts(3)
    assert chat.next_request()["tools"] == tools


def test_thinking_over_a_checkpoint_goes_when_a_crash_and_a_compaction_have_taken_its_seal():
    with closing(World(settings.load(full=True, context_budget=4000), apis.Messages())) as world:
        chat = Chat(world)
        for _ in range(20):
            chat.works(crashes=True)
            if world.tally["checkpoints"]:
                break
        chat.compacts(chat.replies()[-2])
        assert "This record replaces" in json.dumps(chat.next_request())


def test_a_fallback_model_ages_nothing_that_is_signed_after_a_crash_and_a_compaction(world):
    chat, fork = Chat(world), Chat(world, model=UNBOUND)
    for crashes in False, False, False, True:
        chat.works(thinks=crashes, crashes=crashes)
    chat.compacts(1)
    fork.messages = chat.messages
    assert fork.send().exchange.plan.turn.signed


def test_a_repeated_attachment_stays_a_reference_when_a_compaction_takes_its_first_copy():
    with closing(World(settings.load(full=True), apis.Messages())) as world:
        chat = Chat(world)
        for _ in range(3):
            chat.say("Look at this.", client.DOCUMENT)
            chat.answers()
        chat.compacts(1)
        assert client.DOCUMENT not in [block for each in chat.next_request()["messages"] for block in each["content"]]


def test_a_fork_that_compacts_again_does_not_change_what_its_parent_has_signed():
    with closing(World(settings.load(fold_media=True), apis.Messages())) as world:
        chat, fork = Chat(world, unfold="listed"), Chat(world, unfold="listed")
        for _ in range(4):
            screenshot(world, chat, Random(0))
        chat.compacts(5)
        fork.messages = chat.messages
        fork.compacts(3)
        assert "[infold " in json.dumps(chat.next_request()["messages"][2])


def test_a_fork_keeps_switches_whose_signature_was_heard_in_an_outage_before_a_crash():
    with closing(World(settings.load(fold_media=True), apis.Messages())) as world:
        chat, fork = Chat(world), Chat(world)
        chat.works()
        call = chat.send()
        fail_store(chat.replica, "writes fail")
        chat.gets(call, [{"type": "thinking", "thinking": "Hm.", "signature": "unstored"}, DONE])
        chat.replica.connection.recover()
        fork.messages = chat.messages
        chat.works(crashes=True)
        assert fork.send().exchange.expansion.switches.folds_media


def test_a_conversation_that_began_with_no_switches_gets_none_after_a_compaction(world):
    chat = Chat(world)
    with closing(Replica("with no switches", settings.load(), lambda: world.now)) as chat.replica:
        chat.works()
        chat.works()
        chat.compacts(3)
    assert chat.next_request()["tools"] == chat.request()["tools"]


def test_a_held_out_run_does_not_begin_until_its_side_is_stored():
    with closing(World(settings.load(full=True, holdout=0.99), apis.Messages())) as world:
        Chat(world).works()
        world.now += DAY
        chat = Chat(world)
        fail_store(chat.replica, "writes fail")
        assert chat.send() is None
        chat.replica.connection.recover()
        chat.works()
        assert chat.next_request() == chat.request()


@pytest.mark.parametrize("flags", [{}, {"full": True, "holdout": 0.99}], ids=["with no switches", "held out"])
def test_a_run_whose_first_answer_was_lost_in_a_crash_takes_no_switches_from_a_later_one(world, flags):
    chat = Chat(world)
    with closing(Replica("earlier", settings.load(**flags), lambda: world.now)) as chat.replica:
        chat.works(crashes=True)
    Chat(world).works()
    assert chat.next_request()["tools"] == chat.request()["tools"]


def test_a_fallback_model_does_not_give_a_run_the_switches_of_a_later_one(world):
    chat = Chat(world)
    tools = chat.send().sent["tools"]
    chat.works()
    with closing(Replica("later", settings.load(fold_media=True), lambda: world.now)) as replica:
        world.send(Chat(world), replica)
    chat.model = UNBOUND
    chat.works()
    chat.model = BOUND
    assert chat.next_request()["tools"] == tools


def test_switches_that_reach_the_store_late_do_not_outrank_thinking_that_is_signed_without_them(world):
    chat, (first, second) = Chat(world, model=UNBOUND), world.replicas
    fail_store(first, "writes fail")
    chat.works()
    chat.model, chat.replica = BOUND, second
    chat.works()
    first.connection.recover()
    first.engine.store.catch_up()
    second.restart()
    assert chat.next_request()["tools"] == chat.request()["tools"]


def test_a_side_request_that_lacks_an_unfold_does_not_change_the_view_that_a_compaction_keeps(world):
    chat, side = Chat(world), Chat(world, model=UNBOUND, system="You write titles.")
    chat.works()
    chat.unfolds()
    chat.works()
    side.messages = chat.messages
    chat.works()
    side.send(tool_choice={"type": "none"})
    chat.compacts(3)
    assert unfolds_in(chat.next_request()) == 1


def test_the_client_gets_no_thinking_over_an_unfold_that_other_replicas_would_miss(world):
    chat = Chat(world)
    chat.works()
    chat.unfolds(thinks_again=True, before_reply=lambda: fail_store(chat.replica, "down"))
    assert world.tally["503"] == 1
    assert unfolds_in(chat.next_request()) == 0


def test_switches_that_a_fallback_had_to_guess_during_an_outage_are_not_kept(world):
    chat = Chat(world)
    tools = chat.send().sent["tools"]
    chat.works()
    chat.replica.restart()
    fail_store(chat.replica, "reads fail")
    chat.model = UNBOUND
    for _ in range(4):
        chat.works()
    chat.replica.connection.recover()
    chat.model = BOUND
    assert chat.next_request()["tools"] == tools
