"""A conversation's bill without infold, and where it goes."""

from collections import Counter
from dataclasses import dataclass, field, replace

from infold.measure.bill import Bill
from infold.measure.money import Amount, Receipt
from infold.measure.replay.cache import HEAD, Prompt
from infold.measure.replay.client import Client, steps_of
from infold.measure.replay.provider import Provider, Recording
from infold.measure.replay.script import WIRE, Script, Step
from infold.policy import ledger, makeup
from infold.policy.cache import rule_for
from infold.policy.ledger import Miss, Row
from infold.policy.prices import PriceOf
from infold.wire.model import Charge, Usage
from infold.wire.usage import OWN_CALLS

_BRIEF = 60  # Seconds. A miss after a shorter pause is not put down to a lifetime that the provider does not state.


@dataclass(slots=True)
class Direct:
    recording: Recording = field(default_factory=Recording)
    cost: Amount = field(default_factory=Amount)
    bill: Bill = field(default_factory=Bill)
    unpriced_calls: int = 0


def bill_directly(script: Script, client: Client, price_of: PriceOf) -> Direct:
    direct, prefix = Direct(), _prefix(script)
    provider = Provider(script, direct.recording)
    previous: tuple[Step, Usage] | None = None
    for step in steps_of(script, client):
        prompt, usage = provider.learn(client.request(), step)
        usage = replace(usage, output=step.output)
        calls = [block.call for block in script.items[step.index].blocks if block.kind == "call"]
        row = Row(
            id="",
            time=step.time,
            conversation=script.conversation.id,
            wire=WIRE.name,
            model=client.model,
            status=200,
            finished=True,
            usage=usage,
            baseline=usage,
            charges=charges_of(step, client.model),
            rates=step.billing.rates,
            thinking=step.thinking,
            miss=_miss(step, usage, prompt, *previous) if previous else None,
            client=script.conversation.client,
            prefix=_scaled(prefix.pieces, script.scale, direct.recording),
            history=_history(prompt, prefix, script.scale, direct.recording),
            used=prefix.used_by(calls),
        )
        receipt = Receipt.of(row, price_of)
        if receipt and not step.copied:
            direct.cost.include(receipt.cost)
            direct.bill.add(row, receipt)
            direct.unpriced_calls += 0 if receipt.has_price else 1
        previous = step, usage
    return direct


def charges_of(step: Step, model: str) -> tuple[Charge, ...]:
    """The recorded ones. Where another model is replayed, the conversation's own calls move to it."""
    if model == step.model:
        return step.billing.charges
    return tuple(replace(each, model=model) if each.kind in OWN_CALLS else each for each in step.billing.charges)


def _prefix(script: Script) -> makeup.Prefix:
    """Most transcripts have only the names of the tools that were called, which say nothing of their cost."""
    conversation = script.conversation
    defined = WIRE.tools([tool for tool in conversation.tools if tool.get("description")])
    return makeup.prefix(defined, script.system, script.items, conversation.client)


def _scaled(pieces: dict[str, int], scale: float, recording: Recording) -> dict[str, int]:
    scaled = Counter({piece: round(tokens * scale) for piece, tokens in pieces.items()})
    scaled["unrecorded" if set(pieces) - {"system"} else "system"] += recording.unrecorded[HEAD]
    return dict(+scaled)


def _history(prompt: Prompt, prefix: makeup.Prefix, scale: float, recording: Recording) -> dict[str, int]:
    counted = makeup.history(prompt.request.items, prefix)
    kinds = Counter({kind: round(tokens * scale) for kind, tokens in counted.items()})
    for at, block in enumerate(prompt.blocks):
        unrecorded = recording.unrecorded.get(block.digest, 0)
        kinds["thinking" if block.kind == "thinking" else "unrecorded"] += unrecorded
        if block.media:
            kinds["media"] += prompt.ends[at + 1] - prompt.ends[at] - round(block.tokens * scale) - unrecorded
    return dict(+kinds)


def _miss(step: Step, usage: Usage, prompt: Prompt, last: Step, last_usage: Usage) -> Miss | None:
    """A transcript does not show what the client changed in its prefix, so such a miss has an unknown cause."""
    rule = rule_for(prompt.request)
    missed = ledger.missed_tokens(usage, last_usage, rule)
    if not missed:
        return None
    if step.model != last.model:
        return Miss("model", "", missed)
    expired = step.time - last.time > (rule.lifetime if rule.stated else _BRIEF)
    return Miss("pause" if expired else "unknown", "", missed)
