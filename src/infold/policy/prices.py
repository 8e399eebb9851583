"""What tokens cost: as multiples of a model's input price, for decisions, and in dollars, for reports."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from infold.policy import models
from infold.policy.models import Prices
from infold.settings import OwnPrice

__all__ = ["PriceOf", "Prices", "at_rates", "chosen", "dollars", "weights"]

PriceOf = Callable[[str], Prices | None]  # From a model's name to its prices in dollars.

_PER_MILLION = 1e-6
_RATE_FACTORS = {"us": 1.1, "batch": 0.5, "flex": 0.5}
# Bedrock, Vertex and gateways wrap the vendor's name: us.anthropic.NAME-v1:0, NAME@DATE, anthropic/NAME.
_WRAPPING = re.compile(r"^.*(/|anthropic\.)|(-v\d+(:\d+)?|@.*|\[1m\])$")


def weights(model: str) -> Prices:
    """Prices as multiples of the input price. A model that is not listed gets the most common ratios."""
    return models.of(model).weights


@lru_cache(maxsize=256)
def dollars(model: str) -> Prices | None:
    """List prices in dollars a token, for a short prompt at the standard rate. None if they are not known."""
    facts = models.of(model)
    if facts.dollars is not None:
        return facts.weights.times(facts.dollars * _PER_MILLION)
    try:
        return _catalogued(model)
    except LookupError:
        bare = _WRAPPING.sub("", model[:200])
        return dollars(bare) if bare != model else None


def chosen(own: Sequence[OwnPrice]) -> PriceOf:
    """List prices, except where the user's settings give others."""
    return lru_cache(maxsize=256)(partial(_own_or_listed, own)) if own else dollars


def at_rates(prices: Prices, model: str, prompt: int, rates: tuple[str, ...] = ()) -> Prices:
    """The prices for one request, given the size of its prompt and the special rates at which it was served."""
    facts = models.of(model)
    tier = facts.long_context
    if tier and prompt > tier.above:
        prices = replace(prices.times(tier.input), output=prices.output * tier.output)
    for rate in rates:
        prices = prices.times(facts.fast if rate == "fast" else _RATE_FACTORS.get(rate, 1))
    return prices


def _own_or_listed(own: Sequence[OwnPrice], model: str) -> Prices | None:
    """A model's exact name comes before any pattern, and among patterns the first that matches."""
    name = model.lower()
    exact = [price for price in own if price.model.lower() == name]
    matching = exact or [price for price in own if fnmatchcase(name, price.model.lower())]
    if not matching:
        return dollars(model)
    given = {tier: price * _PER_MILLION for tier, price in matching[0].tiers}
    base = weights(model).times(given["input"]) if "input" in given else dollars(model)
    return base and replace(base, **given).times(1 - matching[0].discount)


def _catalogued(model: str) -> Prices:
    from genai_prices import Usage, calc_price

    def price(*tiers: str) -> float:
        # Few enough tokens to stay in the first tier of a price that rises with the context's size.
        return float(calc_price(Usage(**dict.fromkeys(tiers, 1000)), model).total_price) / 1000

    write = price("input_tokens", "cache_write_tokens")
    ratios = weights(model)
    return Prices(
        input=price("input_tokens"),
        read=price("input_tokens", "cache_read_tokens"),
        write=write,
        write_long=write * ratios.write_long / ratios.write,
        output=price("output_tokens"),
    )
