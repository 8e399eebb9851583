import asyncio
import json

import pytest
from support.dialects import CHAT, GEMINI, MESSAGES
from support.unfolding_model import ORIGINAL, check_loop, check_lossless, query, views

pytest.importorskip("pydantic_ai", reason="Pydantic AI is not installed; .ci/integrations runs this")

from pydantic_ai import Agent
from pydantic_ai.capabilities import PrepareTools
from pydantic_ai.messages import ModelMessagesTypeAdapter
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider

from infold.integrations.pydantic_ai import Infold


def agent(dialect, url, tool=query, *more):
    if dialect is MESSAGES:
        llm = AnthropicModel(dialect.model, provider=AnthropicProvider(base_url=url, api_key="dummy"))
    elif dialect is GEMINI:
        llm = GoogleModel(dialect.model, provider=GoogleProvider(base_url=url, api_key="dummy"))
    else:
        kind = OpenAIChatModel if dialect is CHAT else OpenAIResponsesModel
        llm = kind(dialect.model, provider=OpenAIProvider(base_url=url + "/v1", api_key="dummy"))
    return Agent(llm, instructions="Be brief.", tools=[tool], capabilities=[Infold(), *more])


async def test_an_agent_unfolds_and_its_history_keeps_the_original(model, dialect, ledger):
    result = await agent(dialect, model.url).run("Check the service.")
    check_loop(model, await ledger())
    saved = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
    assert result.output == "Done." and saved[2].parts[0].content == ORIGINAL
    await agent(dialect, model.url).run("Again.", message_history=saved)
    assert views(model.received[3]) == views(model.received[2])


@pytest.mark.parametrize("dialect", [MESSAGES, CHAT], ids=["messages", "chat"])
async def test_streaming(model, dialect, ledger):
    async with agent(dialect, model.url).run_stream("Check the service.") as result:
        assert await result.get_output() == "Done."
    check_loop(model, await ledger())
    assert result.all_messages()[2].parts[0].content == ORIGINAL


async def test_a_structured_result_is_folded_as_its_json(model):
    def query() -> list[dict]:
        return json.loads(ORIGINAL)

    result = await agent(CHAT, model.url, query).run("Check the service.")
    check_loop(model, original=json.dumps(json.loads(ORIGINAL), separators=(",", ":")))
    assert result.all_messages()[2].parts[0].content == json.loads(ORIGINAL)


async def test_runs_that_overlap_each_get_their_rows(model, ledger):
    shared = agent(CHAT, model.url)
    await asyncio.gather(shared.run("One."), shared.run("Two."))
    assert len(await ledger()) == 6


async def test_it_is_lossless_where_the_tool_is_withheld(model):
    async def without(ctx, tools):
        return [tool for tool in tools if tool.name != "unfold"]

    await agent(CHAT, model.url, query, PrepareTools(without)).run("Check the service.")
    check_lossless(model)
