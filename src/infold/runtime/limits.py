"""How large a request infold takes in. What is sent on is the provider's to judge."""

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.settings import Settings
from infold.wire.base import Provider, Wire
from infold.wire.encodings import MB

# None is below the provider's own limit, so that infold never refuses what the provider would take.
_BY_PROVIDER: dict[Provider, int] = {"anthropic": 128 * MB, "gemini": 128 * MB, "openai": 576 * MB}
LARGEST = max(_BY_PROVIDER.values())
_NEAR = 0.8
ADVICE = ". To go on, rewind a few turns and compact the conversation in the client, or start a new one"


def inbound(wire: Wire, settings: Settings) -> int:
    """In bytes, after decompression.

    Behind a checkpoint the client's history goes on growing while what is sent stays small. There the provider's
    limit says nothing about what may come in.
    """
    if settings.mode == "checkpoint":
        return LARGEST
    return _BY_PROVIDER[wire.provider]


def warn_if_near(engine: Engine, exchange: Exchange, limit: int) -> None:
    """The client is told of small usage, so it sees no reason of its own to shorten its history."""
    if len(exchange.request.body) < _NEAR * limit or not exchange.plan:
        return
    engine.faults.warn_once(
        f"the client's own history of conversation {exchange.plan.turn.conversation} is close to the "
        f"{limit // MB} MiB that infold takes in. Compact it in the client, as with /compact, or start a new one"
    )
