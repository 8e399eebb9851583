"""When omitting pays at first sight: the saving over a result's life must beat the expected price of a fetch."""

from infold.folders.protocol import Allowance
from infold.policy.prices import Prices

_FETCH_CHANCE = 0.06  # Well above what replays show, since they cannot see a model that unfolds only to understand.
_FETCH_CALL_TOKENS = 60
_LEAST = 120  # A fetch also costs the user a wait, which no price shows.


def allowance(weights: Prices, context_tokens: int, remaining_calls: float) -> Allowance:
    """A fetch is one more call over the whole context, and brings the original in for the rest of its life."""
    life = weights.write + weights.read * max(0.0, remaining_calls - 1)
    call = context_tokens * weights.read + _FETCH_CALL_TOKENS * weights.output
    return Allowance(tokens=max(_LEAST, round(_FETCH_CHANCE * call / life)), share=_FETCH_CHANCE)
