import asyncio

import pytest
from aiohttp import web
from support.dialects import CHAT, GEMINI, MESSAGES
from support.samples import omits
from support.unfolding_model import ORIGINAL, check_loop, check_lossless, query, views

pytest.importorskip("langchain", reason="LangChain is not installed; .ci/integrations runs this")

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ToolMessage
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from infold.integrations.langchain import Infold

ASK = {"messages": [{"role": "user", "content": "Check the service."}]}
THREAD = {"configurable": {"thread_id": "1"}}


def chat(dialect, url):
    given = {"model": dialect.model, "api_key": "dummy", "max_retries": 0}
    if dialect is MESSAGES:
        return ChatAnthropic(base_url=url, **given)
    if dialect is GEMINI:
        return ChatGoogleGenerativeAI(base_url=url, **given)
    return ChatOpenAI(base_url=url + "/v1", use_responses_api=dialect is not CHAT, stream_usage=True, **given)


async def test_an_agent_unfolds_and_its_checkpoints_keep_the_original(model, dialect, ledger):
    saver = InMemorySaver()

    def agent():
        llm = chat(dialect, model.url)
        return create_agent(llm, [query], system_prompt="Be brief.", middleware=[Infold()], checkpointer=saver)

    await agent().ainvoke(ASK, THREAD)
    check_loop(model, await ledger())
    resumed = await asyncio.to_thread(agent().invoke, ASK, THREAD)
    assert views(model.received[3]) == views(model.received[2])
    assert resumed["messages"][2].content == ORIGINAL and resumed["messages"][-1].text == "Done."


@pytest.mark.parametrize("dialect", [MESSAGES, CHAT], ids=["messages", "chat"])
async def test_streaming(model, dialect, ledger):
    agent = create_agent(chat(dialect, model.url), [query], middleware=[Infold()])
    assert "Done." in [chunk.text async for chunk, _ in agent.astream(ASK, stream_mode="messages")]
    check_loop(model, await ledger())


@pytest.mark.parametrize("change", [lambda r: {"tools": r.tools[-1:]}, lambda r: {"tool_choice": "query"}])
async def test_it_is_lossless_where_the_model_cannot_call_unfold(model, change):
    @wrap_model_call
    async def narrow(request, handler):
        if not request.messages[1:]:
            return await handler(request)
        await handler(request.override(**change(request)))
        return AIMessage("Done.")

    await create_agent(chat(CHAT, model.url), [query], middleware=[narrow, Infold()]).ainvoke(ASK)
    check_lossless(model)


async def test_parts_that_are_not_text_stay(provider):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
    call = AIMessage("", tool_calls=[{"id": "call_1", "name": "query", "args": {}}])
    result = ToolMessage([picture, {"type": "text", "text": ORIGINAL}], tool_call_id="call_1")
    agent = create_agent(chat(MESSAGES, provider.url), [query], middleware=[Infold()])
    await agent.ainvoke({"messages": [*ASK["messages"], call, result]})
    first, second = provider.received[0].json["messages"][-1]["content"][0]["content"]
    assert first == picture and omits(second["text"]) and result.content[1]["text"] == ORIGINAL


async def test_a_providers_error_reaches_the_caller_and_the_ledger(provider, ledger):
    async def limited(request):
        return web.json_response({"error": {"message": "Slow down"}}, status=429)

    provider.handler = limited
    with pytest.raises(Exception, match="Slow down"):
        await create_agent(chat(CHAT, provider.url), [query], middleware=[Infold()]).ainvoke(ASK)
    assert [row.status for row in await ledger()] == [429]


async def test_it_fails_open(model, home):
    home.write_text("a file, where the store's folder should be")
    await create_agent(chat(CHAT, model.url), [query], middleware=[Infold()]).ainvoke(ASK)
    assert views(model.received[-1]) == [ORIGINAL]
