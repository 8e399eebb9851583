"""What a request is made of as it goes out, and what it is about. Both are for reports, and decide nothing."""

import re
from collections import Counter
from itertools import takewhile

from infold.engine import beginning, turns
from infold.engine.plan import Plan
from infold.policy import ledger, makeup
from infold.policy.makeup import Makeup, Prefix
from infold.store.records import Title, title_key
from infold.wire import senders
from infold.wire.model import Answer, Call

_MOST_UNSEEN = 2  # The provider's count of the prefix, as a multiple of ours.
_LONGEST_LABEL = 120  # Characters.
_SEARCHED = 200_000
_CLIENTS_NOTES = re.compile(r"<([a-z][\w-]{0,30}[-_][a-z]{1,20})>.*?(?:</\1>|\Z)|\A# AGENTS\.md .*", re.DOTALL)


def makeup_of(plan: Plan) -> Makeup | None:
    """None where the server holds history that this process did not see."""
    request, held = plan.request, plan.snapshot.held.makeup
    if request.traits.follows and held is None:
        return None
    if held and held.history["messages"]:
        return Makeup(held.client, held.prefix, held.history + _history(plan, Prefix()))
    # Codex opens with a request that only warms the cache, and sends some or all of its prefix in the next.
    if held and held.prefix.pieces:
        client = held.client or senders.client(request)
        more = makeup.prefix(makeup.NOTHING, makeup.NOTHING, request.items, client)
        return Makeup(client, held.prefix + more, _history(plan, more))
    client = senders.client(request)
    prefix = makeup.prefix(request.tools, request.system, request.items, client)
    return Makeup(client, prefix, _history(plan, prefix))


def makeup_with_reply(plan: Plan, answer: Answer) -> Makeup | None:
    """What the server holds once it has answered."""
    sent = makeup_of(plan)
    if sent is None or answer.usage is None:
        return sent
    reply = {"thinking": answer.thinking, "calls" if answer.calls else "replies": answer.usage.output - answer.thinking}
    return Makeup(sent.client, sent.prefix, sent.history + Counter(reply))


def pieces_as_billed(prefix: Prefix, plan: Plan) -> dict[str, int]:
    """In the provider's tokens, which include its own wording around the tools."""
    counted = sum(prefix.pieces.values())
    if not plan.turn.unseen_head or not counted:
        return dict(prefix.pieces)
    factor = min(1 + plan.turn.unseen_head / counted, _MOST_UNSEEN)
    return {piece: round(tokens * factor) for piece, tokens in prefix.pieces.items()}


def newest_calls(plan: Plan) -> list[Call]:
    """Those that the model has made since the previous request."""
    if plan.request.traits.follows:
        return list(plan.snapshot.held.calls.values())
    start = plan.previous.items if plan.previous else turns.last_reply(plan.history)
    newest = takewhile(lambda entry: entry[0] >= start, reversed(plan.history.calls))
    return [call for _, call in newest]


def title_of(plan: Plan) -> Title | None:
    """The start of the user's first words. Only a conversation's first requests give one."""
    previous = plan.previous
    if previous and not (plan.request.traits.follows and previous.calls == 1):
        return None
    opening = takewhile(lambda item: item.role != "assistant", plan.request.items)
    texts = (block.text for item in opening if item.role == "user" for block in item.blocks if block.kind == "text")
    labels = (_label(_CLIENTS_NOTES.sub("", text[:_SEARCHED])) for text in texts)
    text = next(filter(None, labels), "")
    return Title(key=title_key(plan.turn.conversation), text=text) if text else None


def _history(plan: Plan, prefix: Prefix) -> Counter[str]:
    """By kind, in the provider's tokens."""
    checkpoint, items = plan.checkpoint, plan.request.items
    cut = checkpoint.cut if checkpoint else 0
    counted = makeup.history(items[cut:], Prefix() if checkpoint else prefix)
    counted["results"] -= sum([slot.pin.before - slot.pin.after for slot in plan.history.slots if not slot.dropped])
    if checkpoint:
        counted["records"] = checkpoint.after - prefix.in_items
    scale = ledger.scale(plan.turn)
    kinds = Counter({kind: round(tokens * scale) for kind, tokens in counted.items()})
    kinds["thinking"] += plan.turn.hidden_thinking - (checkpoint.thinking if checkpoint else 0)
    if plan.history.media:
        kinds["media"] += beginning.media_tokens(plan.request, [each for item in items[cut:] for each in item.media])
    return +kinds


def _label(text: str) -> str:
    return " ".join(text.lstrip()[: 4 * _LONGEST_LABEL].split())[:_LONGEST_LABEL]
