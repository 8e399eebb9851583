import asyncio

import pytest
from openai import AsyncOpenAI
from support.dialects import CHAT, RESPONSES
from support.unfolding_model import ORIGINAL, check_loop, check_lossless, query, views

agents = pytest.importorskip("agents.run", reason="The Agents SDK is not installed; .ci/integrations runs this")

from agents import Agent, OpenAIProvider, RunConfig, RunHooks, SQLiteSession, function_tool, handoff  # noqa: E402

from infold.integrations.openai_agents import Runner  # noqa: E402


def config(model, dialect=RESPONSES, **more):
    client = AsyncOpenAI(base_url=model.url + "/v1", api_key="dummy")
    provider = OpenAIProvider(openai_client=client, use_responses=dialect is RESPONSES)
    return RunConfig(model_provider=provider, tracing_disabled=True, **more)


def agent(**more):
    return Agent(name="Checker", instructions="Be brief.", model=RESPONSES.model, tools=[function_tool(query)], **more)


async def run(way, *arguments, **options):
    if way == "sync":
        return await asyncio.to_thread(Runner.run_sync, *arguments, **options)
    if way == "async":
        return await Runner.run(*arguments, **options)
    result = Runner.run_streamed(*arguments, **options)
    assert [event async for event in result.stream_events()]
    return result


@pytest.mark.parametrize("way", ["async", "sync", "streamed"])
@pytest.mark.parametrize("dialect", [RESPONSES, CHAT], ids=["responses", "chat"])
async def test_an_agent_unfolds_and_its_session_keeps_the_original(model, dialect, way, ledger):
    checker, session = agent(), SQLiteSession("1")
    result = await run(way, checker, "Check the service.", run_config=config(model, dialect), session=session)
    check_loop(model, await ledger())
    await run(way, checker, "Again.", run_config=config(model, dialect), session=session)
    assert views(model.received[3]) == views(model.received[2])
    for items in result.to_input_list(), await session.get_items():
        assert next(item["output"] for item in items if "output" in item) == ORIGINAL
    assert result.final_output == "Done." and [tool.name for tool in checker.tools] == ["query", "unfold"]


@pytest.mark.parametrize("way", ["async", "streamed"])
async def test_a_result_in_the_input_reaches_the_session_unfolded(provider, way):
    session = SQLiteSession("1")
    await run(way, agent(), RESPONSES.request(ORIGINAL)["input"], run_config=config(provider), session=session)
    assert views(provider.received[0]) != [ORIGINAL]
    assert [item["output"] for item in await session.get_items() if "output" in item] == [ORIGINAL]


@pytest.mark.parametrize("way", ["async", "streamed"])
async def test_history_that_the_server_holds(model, way, ledger):
    await run(way, agent(), "Check the service.", run_config=config(model), auto_previous_response_id=True)
    check_loop(model, await ledger())
    assert [len(got.json["input"]) for got in model.received] == [1, 1, 1]


async def test_the_callers_hooks_and_filter_still_run(model):
    heard = []

    class Hooks(RunHooks):
        async def on_llm_end(self, context, agent, response):
            heard.append("model")

        async def on_tool_end(self, context, agent, tool, result):
            heard.append(tool.name)

    def instruct(call):
        call.model_data.instructions = "Be kind."
        return call.model_data

    await Runner.run(agent(), "Check.", hooks=Hooks(), run_config=config(model, call_model_input_filter=instruct))
    assert heard == ["model", "query", "model", "unfold", "model"]
    assert {got.json["instructions"] for got in model.received} == {"Be kind."}


async def test_agents_that_can_be_handed_to_get_the_tool(provider):
    second, third = agent(), agent().clone(name="Third")
    first = Agent(name="First", model=RESPONSES.model, handoffs=[second, handoff(third)])
    second.handoffs = [first]
    await Runner.run(first, "Check.", run_config=config(provider))
    assert [each.tools[-1].name for each in (first, second, third)] == ["unfold"] * 3


async def test_it_is_lossless_where_a_tools_output_would_end_the_run(provider):
    stopping = agent(tool_use_behavior="stop_on_first_tool")
    await Runner.run(stopping, RESPONSES.request(ORIGINAL)["input"], run_config=config(provider))
    check_lossless(provider)
