"""Everything that can happen. No event makes a client break its own signatures.

An event takes the world, a conversation with no call in flight, and a source of chance that is its own. So any event
can be left out of a history, and the others still make sense.
"""

import json

from infold import markers
from infold.runtime import serving
from support.histories import client
from support.histories.replicas import OUTAGES
from support.histories.world import HUNG_UP, OVERLOADED, START
from support.signing import BOUND, UNBOUND

MINUTE, HOUR, DAY = 60, 3600, 86_400
LONGEST_HISTORY = 140 * DAY  # With no limit, pauses would add up to any age.
MOST_CONVERSATIONS = 4


def begin(world, pick, task, **traits):
    conversation = client.Conversation(world.name("chat"), **traits)
    conversation.say(f"Do task {task}.")
    world.conversations.append(conversation)
    world.tell(f"{conversation.name} begins: unfold is {conversation.unfold}, {conversation.breakpoints} breakpoints")
    step(world, conversation, pick)


def _send(world, conversation, pick, **fields):
    return world.send(conversation, pick.choice(world.replicas), **fields)


def _thinking(world):
    return {"type": "thinking", "thinking": "Let me see.", "signature": world.name("signature")}


def _finish(world, call, pick, late=False, watcher=None, unseen=(), is_curt=False):
    """The model replies, and the client adds what its next request needs. It does not get the `unseen` blocks.

    A curt reply has neither thinking nor calls, so nothing tells it from another.
    """
    conversation = call.conversation
    thinking = [_thinking(world)] if pick.random() < 0.8 and not is_curt else []
    blocks, results = [], []
    for _ in range(0 if is_curt else pick.choice([0, 1, 1, 1, 1, 2])):
        name, arguments, text = _next_work(world, call, pick)
        id = world.name("toolu_")
        blocks.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
        results.append({"type": "tool_result", "tool_use_id": id, "content": text})
    if not results:
        blocks.append({"type": "text", "text": "Done."})
    if not world.answer(call, [*thinking, *unseen, *blocks], late=late, watcher=watcher):
        return
    conversation.add("assistant", *thinking, *blocks)
    if results:
        conversation.add("user", *results)
    else:
        conversation.say("Go on.")


def _next_work(world, call, pick):
    work = client.some_work(pick)
    if pick.random() > 0.1 or not call.conversation.can_call_unfold():
        return work
    ids = markers.ids_in(json.dumps(call.sent))
    original = world.original(ids[-1]) if ids else None
    if original is None:
        return work
    page = markers.unfolded(ids[-1], "line 1") + "\n" + original.partition("\n")[0]
    return client.UNFOLD["name"], {"id": ids[-1], "lines": "1"}, page


def step(world, conversation, pick):
    call = _send(world, conversation, pick)
    if call:
        _finish(world, call, pick)


def slow_call(world, conversation, pick):
    """Stays in flight while the next few events happen."""
    call = _send(world, conversation, pick)
    if call:
        conversation.busy = True
        world.in_flight.append(call)


def land(world, pick):
    """The oldest call in flight ends. If its replica has crashed, the client has to send it again."""
    call = world.in_flight.pop(0)
    call.conversation.busy = False
    if call.engine is call.replica.engine:
        _finish(world, call, pick)


def quick_client(world, conversation, pick):
    """Sends its next request before infold has booked the last answer."""
    call = _send(world, conversation, pick)
    if call:
        _finish(world, call, pick, late=True)
        step(world, conversation, pick)
        world.book_the_rest()


def failed_call(world, conversation, pick):
    """The conversation's next event is the retry."""
    call = _send(world, conversation, pick)
    if call:
        world.fail(call, pick.choice([OVERLOADED, HUNG_UP]))


def rejection(world, conversation, pick):
    """The provider dislikes a request for a reason of its own. infold may then try another way."""
    call = _send(world, conversation, pick)
    second_call = world.reject(call) if call else None
    if second_call:
        _finish(world, second_call, pick)


def refused_checkpoint(world, conversation, pick):
    """A plain step, unless the request is a checkpoint's first."""
    call = _send(world, conversation, pick)
    if call and call.exchange.plan.makes_checkpoint:
        call = world.reject(call)
    if call:
        _finish(world, call, pick)


def served_unfold(world, conversation, pick, is_curt=False):
    """The model unfolds, and the client gets only what it says afterwards."""
    call = _send(world, conversation, pick)
    if call is None:
        return
    watcher = serving.watch(call.engine, call.exchange)
    ids = markers.ids_in(json.dumps(call.sent))
    if watcher and ids:
        unfold = {"type": "tool_use", "id": world.name("toolu_"), "name": "unfold", "input": {"id": ids[-1]}}
        world.answer(call, [_thinking(world), unfold], watcher=watcher, goes_on=True)
        call = world.go_on(call, watcher)
    if call:
        _finish(world, call, pick, watcher=watcher, is_curt=is_curt)


def curt_unfold(world, conversation, pick):
    served_unfold(world, conversation, pick, is_curt=True)


def curt_answer(world, conversation, pick):
    call = _send(world, conversation, pick)
    if call:
        _finish(world, call, pick, is_curt=True)


def screenshot(world, conversation, pick):
    call = _send(world, conversation, pick)
    if call:
        id = world.name("toolu_")
        blocks = [_thinking(world), {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": f"{id}.png"}}]
        world.answer(call, blocks)
        conversation.add("assistant", *blocks)
        conversation.add("user", {"type": "tool_result", "tool_use_id": id, "content": [client.some_image(pick)]})


def attachment(world, conversation, pick):
    """The user attaches an image or a long text, perhaps for the second time."""
    if conversation.messages[-1]["role"] == "user":
        conversation.say("Look at this.", pick.choice([client.some_image(pick), client.DOCUMENT]))
        step(world, conversation, pick)


def tool_search(world, conversation, pick):
    """The model looks for a deferred tool before it calls it, and the client gets only the call."""
    call = _send(world, conversation, pick)
    if call is None:
        return
    watcher = serving.watch(call.engine, call.exchange)
    can_search = watcher is not None and client.SEARCH in call.sent["tools"]
    search = client.search_for("Bash", world.name("srvtoolu_")) if can_search else []
    world.tally["searches"] += can_search
    _finish(world, call, pick, watcher=watcher, unseen=search)


def namesake(world, conversation, pick):
    """Another run of the agent opens in the same words, and the two overlap."""
    if len(world.conversations) + 2 > MOST_CONVERSATIONS:
        return
    words = f"Do task number {pick.randrange(100)}."
    runs = [conversation.fork(world.name("run"), messages=[]) for _ in range(2)]
    for run in runs:
        run.say(words)
        world.conversations.append(run)
        step(world, run, pick)
        _wait(world, pick, pick.choice([0, HOUR, 2 * DAY]))


def interruption(world, conversation, pick):
    """The user hangs up in mid-answer, and the client keeps what it has got."""
    call = _send(world, conversation, pick)
    if call:
        blocks = [_thinking(world), {"type": "text", "text": "First I"}]
        world.answer(call, blocks, finished=False)
        conversation.add("assistant", *blocks)
        conversation.say("Stop, try another way.")


def fallback(world, conversation, pick):
    """An overloaded call is sent again to the other model, which takes only this one."""
    failed_call(world, conversation, pick)
    switch_model(world, conversation, pick)
    step(world, conversation, pick)
    switch_model(world, conversation, pick)


def switch_model(world, conversation, pick):
    conversation.model = UNBOUND if conversation.model == BOUND else BOUND


def fork(world, conversation, pick):
    if len(world.conversations) < MOST_CONVERSATIONS:
        twin = conversation.fork(world.name("fork"))
        world.conversations.append(twin)
        world.tell(f"{twin.name} forks from {conversation.name}")
        if pick.random() < 0.5:
            twin.say(f"You are {twin.name}.")
        step(world, twin, pick)


def rewind(world, conversation, pick):
    if conversation.replies():
        conversation.messages = conversation.messages[: pick.choice(conversation.replies())]
        world.tell(f"{conversation.name} rewinds")
        if pick.random() < 0.5:
            conversation.say("Not like that.")


def side_request(world, conversation, pick):
    """A title or a summary, asked for while the parent's call is in flight. Its reply is thrown away."""
    parent = _send(world, conversation, pick)
    side = conversation.fork(world.name("side"))
    kind = pick.choice(["another model", "no thinking", "the same prompt"])
    if kind != "the same prompt":
        side.system = "You write status lines."
    if kind == "another model":
        side.model = UNBOUND
    if kind == "no thinking":
        side.drop_thinking(len(side.messages))
    side.say("Say in one line how far you are.")
    world.tell(f"{side.name} is a side request of {conversation.name}, with {kind}")
    call = _send(world, side, pick)
    if call:
        world.answer(call, [_thinking(world), {"type": "text", "text": "Half way."}])
    if parent:
        _finish(world, parent, pick)


def drop_old_thinking(world, conversation, pick):
    """Never that of the last reply, whose call may await its result."""
    if conversation.replies():
        conversation.drop_thinking(pick.choice(conversation.replies()))
        world.tell(f"{conversation.name} drops its oldest thinking")


def deferred_tool(world, conversation, pick):
    """The MCP server goes or comes back. A deferred tool is no part of the prefix."""
    if conversation.unfold in ("deferred", "dropped"):
        conversation.unfold = "dropped" if conversation.unfold == "deferred" else "deferred"
        world.tell(f"{conversation.name}'s unfold tool is now {conversation.unfold}")


def tool_change(world, conversation, pick):
    if conversation.unfold not in ("listed", "absent") or conversation.messages[-1]["role"] != "user":
        return
    tool = {"type": "tool_reference", "name": client.UNFOLD["name"]}
    if conversation.can_call_unfold():
        change = {"type": "tool_removal", "tool": tool}
    elif conversation.unfold == "absent":
        if world.api.name != "messages":  # Only there can a tool be defined in mid-conversation.
            return
        change = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": client.UNFOLD}}
    else:
        change = {"type": "tool_addition", "tool": tool}
    conversation.add("system", change)
    world.tell(f"{conversation.name} appends a {change['type']} of unfold")


def compaction(world, conversation, pick):
    """The provider summarises a past request, and the client keeps the turns since."""
    if not conversation.replies():
        return
    cut = pick.choice(conversation.replies())
    past = conversation.fork(world.name("summary"), messages=conversation.messages[:cut])
    call = _send(world, past, pick, compaction={"type": "summarize"})
    if call:
        block = {"type": "compaction", "content": "The work so far.", "signature": world.name("compaction")}
        if past.tool_changes():
            block["tool_changes"] = past.tool_changes()
        world.answer(call, [block])
        conversation.messages = [{"role": "assistant", "content": [block]}, *conversation.messages[cut:]]
        world.tell(f"{conversation.name} puts that in place of its first {cut} messages")


def pause(world, conversation, pick):
    _wait(world, pick, pick.choice([30, 4 * MINUTE, 6 * MINUTE, 2 * HOUR, 2 * DAY]))


def absence(world, conversation, pick):
    """Meanwhile someone else uses the store, which gives infold its chance to tidy up."""
    if _wait(world, pick, pick.choice([35 * DAY, 100 * DAY])):
        world.upsets += 1
        other = client.Conversation(world.name("other"), breakpoints=conversation.breakpoints)
        other.say(f"Do the task of {other.name}.")
        step(world, other, pick)


def _wait(world, pick, seconds):
    if world.now + seconds - START > LONGEST_HISTORY:
        return False
    while world.in_flight:
        land(world, pick)
    world.now += seconds
    return True


def restart(world, conversation, pick):
    replica = pick.choice(world.replicas)
    world.tell(f"{replica.name} restarts")
    replica.restart()


def crash_after_answer(world, conversation, pick):
    """The client has its answer, but the replica dies before it has booked it."""
    call = _send(world, conversation, pick)
    if call:
        _finish(world, call, pick, late=True)
        world.tell(f"{call.replica.name} restarts")
        call.replica.restart()
        world.book_the_rest()


def outage(world, conversation, pick):
    """Begins for one replica or both, and lasts for a few events."""
    kind, grace = pick.choice(OUTAGES), pick.choice([0, 0, 1, 2, 4])
    for replica in pick.sample(world.replicas, pick.choice([1, 2])):
        _begin_outage(world, replica, kind, grace)


def retry_across_outage(world, conversation, pick):
    """A failed call is sent again to the other replica, and one of the two meets an outage."""
    first, second = pick.sample(world.replicas, 2)
    _begin_outage(world, pick.choice([first, second]), pick.choice(OUTAGES), grace=0)
    call = world.send(conversation, first)
    if call:
        world.fail(call, OVERLOADED)
    call = world.send(conversation, second)
    if call:
        _finish(world, call, pick)


def _begin_outage(world, replica, kind, grace):
    replica.connection.outage, replica.connection.grace = kind, grace
    world.tell(f"{replica.name}'s store after {grace} transactions: {kind}")


def recover(world):
    for replica in world.replicas:
        if replica.connection.outage:
            replica.connection.recover()
            world.upsets += 1
            world.tell(f"{replica.name}'s store works again")


# Plain steps happen in every history, and each history draws a few of these.
DISTURBANCES = (
    slow_call,
    quick_client,
    failed_call,
    interruption,
    fallback,
    switch_model,
    fork,
    rewind,
    side_request,
    drop_old_thinking,
    deferred_tool,
    tool_change,
    compaction,
    pause,
    absence,
    restart,
    crash_after_answer,
    outage,
    retry_across_outage,
)
