"""Turns a request and its answer into a row of the ledger."""

from collections import defaultdict

from infold.engine import contents, seals
from infold.engine.lineage import Slot
from infold.engine.plan import Plan
from infold.policy import ledger, warming
from infold.policy.ledger import Act, Checkpointed, Facts, Row, Waits
from infold.settings import Settings
from infold.wire import senders
from infold.wire.model import Answer


def row_for(id: str, plan: Plan, answer: Answer, settings: Settings) -> Row:
    request, turn, previous, slots = plan.request, plan.turn, plan.previous, plan.history.slots
    new = [slot for slot in slots if slot.new]
    is_fetch = bool(new) and all(slot.result.is_fetch for slot in new)
    options = {"keep-warm": settings.keep_warm, "manage-cache": settings.manage_cache}
    shares_draw = plan.snapshot.expansion.shares_draw
    row = Row(
        id=id,
        time=turn.time,
        conversation=turn.conversation,
        project=settings.project or turn.project,
        user=senders.user(request),
        agent=request.tools.mark.hex(),
        wire=request.wire.name,
        model=request.model,
        purpose="fetch" if is_fetch else "request",
        held_out=turn.held_out,
        drawn=settings.holdout > 0 and previous is None and turn.calls == 1 and not shares_draw,
        options=tuple(name for name, is_on in options.items() if is_on),
        status=answer.status,
        finished=answer.finished,
        usage=answer.usage,
        charges=answer.charges,
        rates=answer.rates,
        thinking=answer.thinking,
        tokens_before=turn.tokens,
        tokens_after=turn.sent,
        idle=max(0.0, turn.time - previous.time) if previous else None,
        lifetime=plan.rule.lifetime if plan.rule.caches else 0,
        waits=_waits(plan, answer),
        refreshable=warming.can_refresh(request),
        gate=plan.gate,
        acts=tuple(map(_act, plan.decided)),
        removed=_removed(slots),
        fetched=tuple(_tool_of(id, slots) for slot in new for id in slot.result.fetched),
        checkpoint=_checkpointed(plan),
        warning=seals.REFUSED if answer.refuses_thinking and plan.turn.signed else plan.warning,
    )
    if answer.usage:
        _add_estimates(row, plan, Facts(answer.usage, turn, previous, plan.rule, is_fetch, settings.manage_cache))
        _add_makeup(row, plan)
    return row


def _add_estimates(row: Row, plan: Plan, facts: Facts) -> None:
    row.baseline = facts.usage if row.held_out else ledger.baseline(facts)
    row.shared = ledger.shared(facts)
    row.miss = ledger.miss(facts, [tool.call.name for tool in plan.request.tools.blocks])


def _add_makeup(row: Row, plan: Plan) -> None:
    sent = contents.makeup_of(plan)
    if sent:
        row.client = sent.client
        row.prefix = contents.pieces_as_billed(sent.prefix, plan)
        row.history = dict(sent.history)
        row.used = sent.prefix.used_by(contents.newest_calls(plan))


def _removed(slots: list[Slot]) -> dict[str, int]:
    removed: defaultdict[str, int] = defaultdict(int)
    for slot in slots:
        if slot.dropped:
            removed[slot.call.name] += 0 if slot.result.is_fetch else slot.result.tokens
        elif slot.pin.view is not None:
            removed[slot.call.name] += slot.pin.before - slot.pin.after
        elif slot.result.fetched:
            removed[_tool_of(slot.result.fetched[0], slots)] -= slot.result.tokens
    return dict(removed)


def _checkpointed(plan: Plan) -> Checkpointed | None:
    checkpoint = plan.checkpoint
    if checkpoint is None:
        return None
    return Checkpointed(
        key=checkpoint.key,
        is_new=plan.makes_checkpoint,
        items=checkpoint.cut,
        before=checkpoint.before,
        after=checkpoint.after,
        thinking=checkpoint.thinking,
        is_signed_over=plan.seal is not None,
    )


def _waits(plan: Plan, answer: Answer) -> Waits:
    if answer.awaits_tool:
        return "tool"
    replies = plan.history.replies
    later = plan.request.items[replies[0] :] if replies else []
    spoke = any(item.role == "user" and item.blocks and item.blocks[0].kind != "result" for item in later)
    return "user" if spoke else "first"


def _tool_of(id: str, slots: list[Slot]) -> str:
    return next((slot.call.name for slot in slots if slot.result.id == id), "")


def _act(slot: Slot) -> Act:
    pin = slot.pin
    before = slot.result.tokens
    return Act(pin.key, pin.original, slot.call.name, pin.folders, before, slot.tokens, pin.omits, pin.reason, pin.aged)
