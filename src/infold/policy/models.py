"""The one table of models: what their tokens cost, how they cache, and what may be edited in their history.

    models.of("claude-opus-5-6").binds_thinking

Dollars for most models come from an offline catalogue (`prices.py`). The ratios are kept here, since the proxy decides
by them and the catalogue would double its memory.
"""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from infold.wire.base import Provider

# Where a cache hit can land: on an earlier request's breakpoint, where an earlier request ended, or anywhere.
Caching = Literal["breakpoints", "request-ends", "any-prefix"]

_MILLION = 1_000_000
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Prices:
    """The price of one token of each tier."""

    input: float
    read: float
    write: float
    write_long: float  # For the provider's longer cache lifetime.
    output: float

    def times(self, factor: float) -> "Prices":
        tiers = self.input, self.read, self.write, self.write_long, self.output
        return Prices(*(price * factor for price in tiers))


@dataclass(frozen=True, slots=True)
class LongContext:
    """A request whose prompt is above this size is dearer as a whole, cached tokens included."""

    above: int
    input: float  # The factor on each tier of the prompt.
    output: float


@dataclass(frozen=True, slots=True)
class Images:
    """An image costs a token for each square patch, after the provider has shrunk it to fit."""

    patch: int = 32  # Pixels.
    most_patches: int = 2500
    most_by_default: int = 2500  # Where the request does not ask for "high" detail.
    longest_edge: int | None = None
    factor: float = 1  # Tokens for each patch.
    by_tiles: bool = False  # The older rule of gpt-4o.


@dataclass(frozen=True, slots=True)
class Model:
    vendor: Provider | Literal["other", "unknown"] = "unknown"
    weights: Prices = Prices(1, 0.1, 1, 1, 5)  # As multiples of the input price.
    dollars: float | None = None  # For a million tokens of input. Given only where the catalogue lacks the model.
    long_context: LongContext | None = None
    fast: float = 2  # The factor on every price in the provider's fast mode.
    window: int = 128_000  # The longest prompt that the API takes. A client may compact sooner.
    caching: Caching = "any-prefix"
    lifetime: int = 600  # Seconds in the cache, unless the request asks for more. With "any-prefix", what is usual.
    binds_thinking: bool = False  # Whether it refuses an edit before a signed thinking block.
    searches_tools: bool = False  # Whether the provider's tool search works with it.
    images: Images = Images()


# A Claude that is not listed is taken to bind thinking, since the opposite mistake ends a conversation.
_CLAUDE = Model(
    vendor="anthropic",
    weights=Prices(1, 0.1, 1.25, 2, 5),
    window=200_000,
    caching="breakpoints",
    lifetime=300,
    binds_thinking=True,
    searches_tools=True,
    images=Images(patch=28, most_patches=4784, most_by_default=4784, longest_edge=2576),
)
_SMALL_IMAGES = Images(patch=28, most_patches=1568, most_by_default=1568, longest_edge=1568)
_CLAUDE_4_5 = replace(_CLAUDE, binds_thinking=False, images=_SMALL_IMAGES)
_CLAUDE_4 = replace(_CLAUDE_4_5, searches_tools=False)
_CLAUDE_5 = replace(_CLAUDE, binds_thinking=False, window=_MILLION)
_CLAUDE_5_5 = replace(_CLAUDE, window=_MILLION, weights=Prices(1, 0.05, 1.25, 2, 5))

_GPT_4 = Model(vendor="openai", weights=Prices(1, 0.25, 1, 1, 4), fast=1.75)
_GPT_4_1 = replace(_GPT_4, window=_MILLION)
_GPT_5 = Model(vendor="openai", weights=Prices(1, 0.1, 1, 1, 8), window=272_000, lifetime=1800)
_GPT_5_4 = replace(
    _GPT_5,
    weights=Prices(1, 0.1, 1, 1, 6),
    window=_MILLION,
    long_context=LongContext(272_000, 2, 1.5),
    searches_tools=True,
    images=Images(factor=1.2),
)
_GPT_5_6 = replace(
    _GPT_5_4,
    weights=Prices(1, 0.1, 1.25, 2.5, 6),
    caching="request-ends",
    images=Images(factor=1.2, most_by_default=30_000),
)

_GEMINI = Model(vendor="gemini", weights=Prices(1, 0.1, 1, 1, 6), window=_MILLION)

_TIER = "(?:opus|sonnet|haiku)"
# A version ends here: no minor version follows, though a date may.
_END = r"(?!\d)(?!-\d(?!\d{7}))"

# The first match wins. Names are in lower case, with a hyphen for each dot.
_TABLE: tuple[tuple[str, Model], ...] = (
    (rf"claude-(fable|mythos)-5{_END}", _CLAUDE_5),
    (r"fable|mythos", replace(_CLAUDE_5_5, weights=Prices(1, 0.025, 1.25, 2, 5))),
    (rf"opus-5-6{_END}", replace(_CLAUDE_5_5, dollars=4)),
    (rf"sonnet-5-6{_END}", replace(_CLAUDE_5_5, dollars=2)),
    (rf"haiku-5-5{_END}", replace(_CLAUDE, window=_MILLION, long_context=LongContext(100_000, 5, 5))),
    (rf"claude-{_TIER}-(4-[7-9]|5(-[0-4])?){_END}", _CLAUDE_5),
    (r"(opus|sonnet)-[5-9](?!\d)", _CLAUDE_5_5),
    (rf"claude-(opus|sonnet)-4-6{_END}", replace(_CLAUDE_4_5, window=_MILLION)),
    (rf"claude-sonnet-4-5{_END}", replace(_CLAUDE_4_5, long_context=LongContext(200_000, 2, 1.5))),
    (rf"claude-sonnet-4(-0)?{_END}", replace(_CLAUDE_4, long_context=LongContext(200_000, 2, 1.5))),
    (rf"claude-{_TIER}-4-[56]{_END}", _CLAUDE_4_5),
    (rf"claude-([123]|instant|{_TIER}-4(-\d)?{_END})", _CLAUDE_4),
    (rf"claude|{_TIER}", _CLAUDE),
    (r"gpt-(6-[1-9](?!\d)|[7-9])", replace(_GPT_5_6, weights=Prices(1, 0.05, 1.25, 2.5, 5))),
    (r"gpt-6", replace(_GPT_5_6, weights=Prices(1, 0.1, 1.25, 2.5, 5))),
    (r"gpt-5-[6-9](?!\d)", _GPT_5_6),
    (r"gpt-5-[45]-(mini|nano)", replace(_GPT_5_4, window=272_000, long_context=None)),
    (r"gpt-5-5(?!\d)", replace(_GPT_5_4, fast=2.5)),
    (r"gpt-5-4(?!\d)", _GPT_5_4),
    (r"gpt-5|codex", _GPT_5),
    (r"gpt-4-1-nano", replace(_GPT_4_1, images=Images(factor=2.46))),
    (r"gpt-4-1-mini", replace(_GPT_4_1, images=Images(factor=1.62))),
    (r"gpt-4-1(?!\d)", _GPT_4_1),
    (r"gpt-4o", replace(_GPT_4, weights=Prices(1, 0.5, 1, 1, 4), images=Images(by_tiles=True))),
    (r"\bo[13]-mini|\bo1\b", replace(_GPT_4, weights=Prices(1, 0.5, 1, 1, 4), window=200_000)),
    (r"\bo[34]\b", replace(_GPT_4, window=200_000)),
    (r"gpt-4", _GPT_4),
    (r"gemini-[4-9]", replace(_GEMINI, weights=Prices(1, 0.05, 1, 1, 5))),
    (r"gemini-3(-\d)?-pro", replace(_GEMINI, dollars=2, long_context=LongContext(200_000, 2, 1.5))),
    (r"gemini", _GEMINI),
    (r"deepseek-(v4|flash)", Model(vendor="other", weights=Prices(1, 0.025, 1, 1, 4), window=_MILLION)),
    # These are also served in Anthropic's format, where a name that is not listed is taken for a Claude.
    (r"deepseek|glm|gpt|kimi|moonshot|minimax|qwen|grok|llama|gemma|mimo|(mi|dev|code)stral", Model(vendor="other")),
)


@lru_cache(maxsize=256)
def of(name: str, provider: Provider | None = None) -> Model:
    """`provider` is that of the API on which the name was used. On Anthropic's, an alias may hide any Claude."""
    spelled = name[:_LONGEST_NAME].lower().replace(".", "-")
    unlisted = _CLAUDE if provider == "anthropic" else Model()
    model = next((model for pattern, model in _TABLE if re.search(pattern, spelled)), unlisted)
    if "[1m]" in spelled:
        return replace(model, window=_MILLION)
    return model
