import json

import pytest

from infold.policy import cache, models
from infold.policy.prices import at_rates, dollars
from infold.wire import formats
from infold.wire.request import read


def per_million(prices):
    return [
        round(each * 1e6, 4) for each in (prices.input, prices.read, prices.write, prices.write_long, prices.output)
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("claude-opus-5-6", [4, 0.2, 5, 8, 20]),
        ("us.anthropic.claude-sonnet-5-6-v1:0", [2, 0.1, 2.5, 4, 10]),
        ("anthropic/claude-opus-5.6", [4, 0.2, 5, 8, 20]),
        ("claude-opus-4-6[1m]", [5, 0.5, 6.25, 10, 25]),
        ("gpt-5.6-sol", [5, 0.5, 6.25, 12.5, 30]),
    ],
)
def test_list_prices(name, expected):
    assert per_million(dollars(name)) == expected


@pytest.mark.parametrize(
    "name",
    [
        "claude-fable-5",
        "claude-fable-5-2",
        "claude-haiku-5-5",
        "claude-opus-5",
        "claude-opus-5-5",
        "claude-sonnet-4-5",
        "gpt-4.1",
        "gpt-4o",
        "gpt-5",
        "gpt-5.4",
        "gpt-5.5",
        "gpt-5.6-sol",
        "gpt-6-astra",
        "gpt-6.3-astra",
        "gemini-3.1-pro-preview",
        "gemini-4-argon",
    ],
)
@pytest.mark.parametrize("prompt", [1000, 300_000])
def test_the_table_agrees_with_the_catalogue(name, prompt):
    from genai_prices import Usage, calc_price

    prices = at_rates(dollars(name), name, prompt)
    listed = calc_price(Usage(input_tokens=prompt, cache_read_tokens=prompt - 100, output_tokens=500), name)
    ours = 100 * prices.input + (prompt - 100) * prices.read + 500 * prices.output
    assert ours == pytest.approx(float(listed.total_price))
    assert per_million(dollars(name)) == per_million(models.of(name).weights.times(dollars(name).input))


def test_special_rates_multiply():
    assert at_rates(dollars("claude-opus-5"), "claude-opus-5", 10, ("fast", "us")).input == pytest.approx(11e-6)
    assert at_rates(dollars("gpt-5.5"), "gpt-5.5", 10, ("fast",)).output == pytest.approx(75e-6)
    assert at_rates(dollars("gpt-5.5"), "gpt-5.5", 10, ("flex",)).output == pytest.approx(15e-6)


@pytest.mark.parametrize("name", ["kimi-k2.5", "glm-5", "deepseek-v4-pro", "MiniMax-M2", "gpt-5.5", "claude-fable-5"])
def test_models_that_do_not_bind_thinking_on_anthropics_api(name):
    assert not models.of(name, "anthropic").binds_thinking


def test_an_alias_is_a_claude_only_on_anthropics_api():
    assert models.of("team-default", "anthropic").binds_thinking
    assert not models.of("team-default", "openai").binds_thinking
    assert models.of("opus", "openai").binds_thinking


@pytest.mark.parametrize(
    ("name", "window"),
    [
        *((name, 1_000_000) for name in ["claude-opus-4-6", "claude-opus-5-6", "claude-sonnet-4-5[1m]", "gpt-5.5"]),
        *((name, 200_000) for name in ["claude-opus-4-5-20251101", "claude-haiku-4-5", "claude-sonnet-4-20250514"]),
        ("gpt-5.4-mini", 272_000),
    ],
)
def test_windows(name, window):
    assert models.of(name).window == window


@pytest.mark.parametrize("model", ["gpt-4.1", "gpt-5.5", "gpt-5.6"])
def test_a_day_of_retention_is_no_promise(model):
    body = {"model": model, "prompt_cache_retention": "24h", "input": [{"role": "user", "content": "Hi"}]}
    assert cache.rule_for(read(formats.WIRES["responses"], json.dumps(body).encode())).lifetime == 1800
