"""What tokens cost: as multiples of a model's input price, for decisions, and in dollars, for reports."""

import re
from dataclasses import dataclass
from functools import lru_cache


@dataclass(frozen=True, slots=True)
class Prices:
    """The price of one token of each tier."""

    input: float
    read: float
    write: float
    write_long: float  # For the provider's longer cache lifetime.
    output: float


# First match wins. A table of our own, because the dollar catalogue would double the proxy's memory.
_WEIGHTS = (
    (r"claude.*(fable|mythos)", Prices(1, 0.025, 1.25, 2, 5)),
    (r"claude.*(opus|sonnet)-(5[-.][5-9]|[6-9])(?!\d)", Prices(1, 0.05, 1.25, 2, 5)),
    (r"claude", Prices(1, 0.1, 1.25, 2, 5)),
    (r"gpt-(6\.[1-9]|[7-9])", Prices(1, 0.05, 1.25, 2.5, 5)),
    (r"gpt-(5\.[6-9]|6)", Prices(1, 0.1, 1.25, 2.5, 6)),
    (r"gpt-5|codex", Prices(1, 0.1, 1, 1, 6)),
    (r"gpt-4o|\bo[13]-mini|\bo1\b", Prices(1, 0.5, 1, 1, 4)),
    (r"gpt-4|\bo[34]\b", Prices(1, 0.25, 1, 1, 4)),
    (r"gemini-[4-9]", Prices(1, 0.05, 1, 1, 6)),
    (r"gemini", Prices(1, 0.1, 1, 1, 6)),
)
_USUAL = Prices(1, 0.1, 1, 1, 5)


@lru_cache(maxsize=256)
def weights(model: str) -> Prices:
    """Prices as multiples of the input price. A model that is not listed gets the most common ratios."""
    return next((prices for pattern, prices in _WEIGHTS if re.search(pattern, model.lower()[:200])), _USUAL)


@lru_cache(maxsize=256)
def dollars(model: str) -> Prices | None:
    """List prices in dollars a token, or None for a model that the offline catalogue does not know."""
    from genai_prices import Usage, calc_price

    def price(**tokens: int) -> float:
        # Few enough tokens to stay in the first tier of a price that rises with the context's size.
        return float(calc_price(Usage(**dict.fromkeys(tokens, 1000)), model).total_price) / 1000

    try:
        plain = price(input_tokens=1)
        write = price(input_tokens=1, cache_write_tokens=1)
        ratios = weights(model)
        return Prices(
            input=plain,
            read=price(input_tokens=1, cache_read_tokens=1),
            write=write,
            write_long=write * ratios.write_long / ratios.write,
            output=price(output_tokens=1),
        )
    except LookupError:
        # Bedrock, Vertex and gateways wrap the vendor's name: us.anthropic.NAME-v1:0, NAME@DATE, anthropic/NAME.
        bare = re.sub(r"^.*(/|anthropic\.)|(-v\d+:\d+|@.*|\[1m\])$", "", model[:200])
        return dollars(bare) if bare != model else None
