"""Reads what a provider says that it billed, from a response or from one event of a stream."""

from dataclasses import replace

from infold.wire.base import Json, number, objects, string, table
from infold.wire.model import Answer, Charge, Usage

# The calls of the conversation's own model, as against those of an advisor or a compaction.
OWN_CALLS = ("message", "fallback_message")
_INTERACTIONS_NAMES = {
    "promptTokenCount": "total_input_tokens",
    "cachedContentTokenCount": "total_cached_tokens",
    "candidatesTokenCount": "total_output_tokens",
    "thoughtsTokenCount": "total_thought_tokens",
    "toolUsePromptTokenCount": "total_tool_use_tokens",
}
_OPENAI_RATES = {"priority": "fast", "fast": "fast", "flex": "flex"}


def hear_messages(counts: Json, answer: Answer) -> None:
    """`counts` is the `usage` object of Anthropic's Messages API."""
    if not counts:
        return
    answer.thinking = number(table(counts.get("output_tokens_details")).get("thinking_tokens")) or answer.thinking
    answer.rates = tuple(sorted({*answer.rates, *_anthropic_rates(counts)}))
    known = answer.usage or Usage()
    answer.charges = _iterations(counts, known) or answer.charges
    if answer.charges:
        # The top-level counts add up several prompts, so only one call's own counts give the request's size.
        own = [charge for charge in answer.charges if charge.kind in OWN_CALLS]
        answer.usage = (own or answer.charges)[0].usage
    else:
        answer.usage = _cumulative(counts, known)


def hear_chat(event: Json, answer: Answer) -> None:
    _hear_openai(event, "prompt_tokens", "completion_tokens", answer)


def hear_responses(response: Json, answer: Answer) -> None:
    _hear_openai(response, "input_tokens", "output_tokens", answer)


def hear_gemini(counts: Json, answer: Answer) -> None:
    """`counts` is a response's `usageMetadata`. Its prompt count includes the cached tokens."""
    prompt = number(counts.get("promptTokenCount"))
    if not prompt:
        return
    read = number(counts.get("cachedContentTokenCount"))
    answer.thinking = number(counts.get("thoughtsTokenCount"))
    output = number(counts.get("candidatesTokenCount")) + answer.thinking
    answer.usage = Usage(input=max(0, prompt - read), read=read, output=output)
    # What the provider's own tools fetched is billed as input, but is no part of the request.
    fetched = number(counts.get("toolUsePromptTokenCount"))
    if fetched:
        answer.charges = Charge("message", answer.usage), Charge("tool_use", Usage(input=fetched))


def hear_interactions(counts: Json, answer: Answer) -> None:
    """`counts` is an interaction's `usage`, which has the same counts under other names."""
    hear_gemini({name: counts.get(theirs) for name, theirs in _INTERACTIONS_NAMES.items()}, answer)


def hear_converse(event: Json, answer: Answer) -> None:
    """Takes a whole response, or the last event of a stream. Its input count leaves out the cached tokens."""
    counts = table(event.get("usage"))
    if not counts:
        return
    written = number(counts.get("cacheWriteInputTokens"))
    hourly = (detail for _, detail in objects(counts.get("cacheDetails")) if detail.get("ttl") == "1h")
    long = min(written, sum(number(detail.get("inputTokens")) for detail in hourly))
    answer.usage = Usage(
        input=number(counts.get("inputTokens")),
        read=number(counts.get("cacheReadInputTokens")),
        write=written - long,
        write_long=long,
        output=number(counts.get("outputTokens")),
    )


def _cumulative(counts: Json, known: Usage) -> Usage:
    """A later event of a stream may leave out, or zero, the counts that have not changed."""
    written = number(counts.get("cache_creation_input_tokens")) or known.write + known.write_long
    long = number(table(counts.get("cache_creation")).get("ephemeral_1h_input_tokens")) or known.write_long
    return Usage(
        input=number(counts.get("input_tokens")) or known.input,
        read=number(counts.get("cache_read_input_tokens")) or known.read,
        write=max(0, written - long),
        write_long=long,
        output=number(counts.get("output_tokens")) or known.output,
    )


def _iterations(counts: Json, known: Usage) -> tuple[Charge, ...]:
    """Empty for an ordinary response, whose one call the top-level counts describe."""
    entries = [entry for _, entry in objects(counts.get("iterations"))]
    if [entry.get("type") for entry in entries] in ([], ["message"]):
        return ()
    total = _cumulative(counts, known)
    charges = []
    for entry in entries:
        usage = _cumulative(entry, Usage())
        if total.write_long > total.write and not entry.get("cache_creation"):
            usage = replace(usage, write=0, write_long=usage.write)
        charges.append(Charge(string(entry.get("type")), usage, string(entry.get("model"))))
    return tuple(charges)


def _anthropic_rates(counts: Json) -> list[str]:
    named = {"fast": counts.get("speed"), "us": counts.get("inference_geo"), "batch": counts.get("service_tier")}
    return [rate for rate, stated in named.items() if stated == rate]


def _hear_openai(response: Json, prompt_field: str, output_field: str, answer: Answer) -> None:
    """Unlike Anthropic's, these prompt counts include the cached tokens."""
    counts = table(response.get("usage"))
    if not counts:
        return
    details = table(counts.get(f"{prompt_field}_details"))
    read = number(details.get("cached_tokens")) or number(counts.get("prompt_cache_hit_tokens"))  # DeepSeek's name.
    written = number(details.get("cache_write_tokens"))
    long = min(written, number(table(details.get("cache_write_tokens_details")).get("ttl_12h_tokens")))
    answer.usage = Usage(
        input=max(0, number(counts.get(prompt_field)) - read - written),
        read=read,
        write=written - long,
        write_long=long,
        output=number(counts.get(output_field)),
    )
    answer.thinking = number(table(counts.get(f"{output_field}_details")).get("reasoning_tokens"))
    rate = _OPENAI_RATES.get(string(response.get("service_tier")))
    answer.rates = (rate,) if rate else ()
