"""When omitting pays at first sight: the saving over a result's life must beat the expected price of a fetch."""

from infold.folders.protocol import Allowance
from infold.policy.gate import Terms
from infold.policy.prices import Prices

_FETCH_CHANCE = 0.06  # Well above what replays show, since they cannot see a model that unfolds only to understand.
_LEAST = 120  # A fetch also costs the user a wait, which no price shows.


def allowance(weights: Prices, context_tokens: int, remaining_calls: float) -> Allowance:
    """A fetch is one more call over the whole context, and brings the original in for the rest of its life."""
    terms = Terms(weights.write, weights.read, weights.output, max(1.0, remaining_calls), alive=1)
    call = terms.fetch(context_tokens, original=0)
    return Allowance(tokens=max(_LEAST, round(_FETCH_CHANCE * call / terms.life)), share=_FETCH_CHANCE)
