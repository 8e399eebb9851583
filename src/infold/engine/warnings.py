"""What the log tells a user about one conversation, and what they can do about it."""

from collections.abc import Iterator

from infold.engine import seals, way_back
from infold.engine.plan import Plan
from infold.policy import ledger
from infold.policy.ledger import Row
from infold.settings import Settings
from infold.wire.model import Answer

_WAY_OUT = "To go on, drop its thinking blocks, compact it, or start a new conversation"
_SIGNED_ADVICE = {
    seals.LOST: f"The provider may refuse it. {_WAY_OUT}",
    seals.REFUSED: (
        "Either the client changed its history, tools or system prompt, or the conversation began with another store, "
        f"or its views have been purged or evicted. {_WAY_OUT}"
    ),
}
_NEEDS_INFOLD = (
    "has its first checkpoint. Its later thinking is signed over that, so resume it through infold. "
    "To leave infold, first compact it in the client (/compact), or start a new conversation"
)


def about(row: Row, settings: Settings) -> Iterator[str]:
    conversation = f"conversation {row.conversation}"
    if ledger.overfull(row):
        yield f"{conversation} {ledger.OVERFULL}"
    if row.warning in _SIGNED_ADVICE:
        yield f"{conversation}: {row.warning}. {_SIGNED_ADVICE[row.warning]}"
    elif row.warning:
        yield f"{conversation}: {row.warning}, so {way_back.advice(row.warning, settings)}"
    if row.checkpoint and row.checkpoint.is_signed_over and not row.refused:
        yield f"{conversation} {_NEEDS_INFOLD}"


def withdrawn(plan: Plan, answer: Answer) -> str:
    return (
        f"conversation {plan.turn.conversation}: the provider answered {answer.status} to a checkpoint. "
        "It is withdrawn, the request is sent without it, and this conversation gets no more"
    )


def store_full(settings: Settings) -> str:
    return (
        f"running conversations fill the store's {settings.store_mb:g} MB, so new results are sent whole "
        "until there is room. INFOLD_STORE_MB raises the cap"
    )
