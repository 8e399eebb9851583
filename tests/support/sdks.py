"""An agent loop on each official SDK, as its documentation writes one. Only the base URL is infold's."""

from dataclasses import dataclass

from anthropic import AsyncAnthropic
from google import genai
from openai import AsyncOpenAI

from support import signing
from support.dialects import CHAT, GEMINI, RESPONSES

SCHEMA = {"type": "object", "properties": {}}


@dataclass
class Got:
    text: str
    calls: list  # The names of the tools.
    context: int  # The usage that the client is told.
    output: int


class Agent:
    """`ask` makes one call, and `give` adds the results of the reply's calls."""

    def __init__(self, tools=("query",), description="Lists things."):
        self.tools, self.description = tools, description
        self.history, self.open_calls = [], []
        self.on_text = lambda: None
        self.attach = lambda client: client
        self.say("What failed?")

    def say(self, words):
        self.history.append({"role": "user", "content": words})


class Anthropic(Agent):
    name = "messages"

    async def ask(self, url, stream, **more):
        tools = [{"name": name, "description": self.description, "input_schema": SCHEMA} for name in self.tools]
        request = {"model": signing.BOUND, "max_tokens": 99, "tools": tools, "messages": self.history} | more
        async with self.attach(AsyncAnthropic(base_url=url, api_key="dummy", max_retries=0)) as client:
            if stream:
                async with client.messages.stream(**request) as events:
                    async for _ in events.text_stream:
                        self.on_text()
                    message = await events.get_final_message()
            else:
                message = await client.messages.create(**request)
        self.history.append({"role": "assistant", "content": message.content})
        self.open_calls = [block for block in message.content if block.type == "tool_use"]
        assert message.stop_reason == ("tool_use" if self.open_calls else "end_turn")
        assert {block.type for block in message.content} <= {"thinking", "text", "tool_use"}
        text = "".join(block.text for block in message.content if block.type == "text")
        context = message.usage.input_tokens + message.usage.cache_read_input_tokens
        return Got(text, [call.name for call in self.open_calls], context, message.usage.output_tokens)

    def give(self, text):
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": text} for call in self.open_calls]
        self.history.append({"role": "user", "content": results})


class Chat(Agent):
    name = "chat"

    async def ask(self, url, stream, **more):
        functions = [{"name": name, "description": self.description, "parameters": SCHEMA} for name in self.tools]
        tools = [{"type": "function", "function": function} for function in functions]
        request = {"model": CHAT.model, "tools": tools, "messages": self.history} | more
        async with self.attach(AsyncOpenAI(base_url=url + "/v1", api_key="dummy", max_retries=0)) as client:
            if stream:
                async with client.chat.completions.stream(**request) as events:
                    async for event in events:
                        if event.type == "content.delta":
                            self.on_text()
                    completion = await events.get_final_completion()
            else:
                completion = await client.chat.completions.create(**request)
        [choice] = completion.choices
        self.history.append(choice.message.model_dump(exclude_none=True))
        self.open_calls = choice.message.tool_calls or []
        assert (choice.message.role, choice.finish_reason) == ("assistant", "tool_calls" if self.open_calls else "stop")
        names, usage = [call.function.name for call in self.open_calls], completion.usage
        return Got(choice.message.content or "", names, usage.prompt_tokens, usage.completion_tokens)

    def give(self, text):
        self.history += [{"role": "tool", "tool_call_id": call.id, "content": text} for call in self.open_calls]


class Responses(Agent):
    name = "responses"

    async def ask(self, url, stream, **more):
        tool = {"type": "function", "description": self.description, "parameters": SCHEMA}
        request = {"model": RESPONSES.model, "tools": [tool | {"name": name} for name in self.tools]}
        request |= {"input": self.history} | more
        async with self.attach(AsyncOpenAI(base_url=url + "/v1", api_key="dummy", max_retries=0)) as client:
            if stream:
                async with client.responses.stream(**request) as events:
                    numbers = []
                    async for event in events:
                        numbers.append(event.sequence_number)
                        if event.type == "response.output_text.delta":
                            self.on_text()
                    response = await events.get_final_response()
                assert numbers == list(range(len(numbers)))
            else:
                response = await client.responses.create(**request)
        self.id = response.id
        self.history += [item.model_dump(exclude_none=True, warnings=False) for item in response.output]
        self.open_calls = [item for item in response.output if item.type == "function_call"]
        assert {item.type for item in response.output} <= {"reasoning", "message", "function_call"}
        names, usage = [call.name for call in self.open_calls], response.usage
        return Got(response.output_text, names, usage.input_tokens, usage.output_tokens)

    def give(self, text):
        self.history += [
            {"type": "function_call_output", "call_id": call.call_id, "output": text} for call in self.open_calls
        ]


class Google(Agent):
    name = "gemini"

    def say(self, words):
        self.history.append({"role": "user", "parts": [{"text": words}]})

    async def ask(self, url, stream, **more):
        declarations = [{"name": name, "description": self.description} for name in self.tools]
        request = {"model": GEMINI.model, "contents": self.history}
        request["config"] = {"tools": [{"function_declarations": declarations}]} | more
        options = {"base_url": url, "retry_options": {"attempts": 1}}
        async with self.attach(genai.Client(api_key="dummy", http_options=options)).aio as client:
            chunks = []
            if stream:
                async for chunk in await client.models.generate_content_stream(**request):
                    chunks.append(chunk)
                    self.on_text()
            else:
                chunks.append(await client.models.generate_content(**request))
        assert [bool(chunk.candidates[0].finish_reason) for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
        self.history += [chunk.candidates[0].content for chunk in chunks]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        self.open_calls = [part.function_call for part in parts if part.function_call]
        text, usage = "".join(part.text or "" for part in parts), chunks[-1].usage_metadata
        return Got(
            text, [call.name for call in self.open_calls], usage.prompt_token_count, usage.candidates_token_count
        )

    def give(self, text):
        parts = [{"function_response": {"name": call.name, "response": {"output": text}}} for call in self.open_calls]
        self.history.append({"role": "user", "parts": parts})


AGENTS = Anthropic, Chat, Responses, Google
