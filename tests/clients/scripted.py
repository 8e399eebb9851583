"""A loopback provider that plays a script to a real coding agent, and keeps what it was sent."""

import asyncio
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import zstandard
from aiohttp import web
from clients.dialects import Chat, Gemini, Messages, Responses

DIALECTS = {"/messages": Messages, "/responses": Responses, "/chat/completions": Chat, "enerateContent": Gemini}
DONE = "All done."


@dataclass
class Turn:
    """One request for a model's answer, with any history that the server holds put back."""

    path: str
    headers: dict
    body: dict
    history: list
    results: list[str]
    tools: list[str]
    websocket: bool
    thinking: list[bool]


class Provider:
    """Answers with step N of `script` once the conversation holds N results, so a retry cannot derail it.

    A step is a `Use`, or a function from the results so far to one. Requests without tools, such as for a title,
    and requests past the script's end get `DONE`. For another way to answer, set `choose` to a function of a `Turn`.
    """

    def __init__(self):
        self.url = ""
        self.script = []
        self.choose = self.by_script
        self.requests: list[Turn] = []
        self._held = {}

    @property
    def turns(self):
        return [turn for turn in self.requests if turn.tools and turn.body.get("generate", True)]

    @property
    def broken(self):
        """Clients hide this failure, by dropping their thinking blocks and trying again."""
        return [turn for turn in self.requests if not all(turn.thinking)]

    async def handle(self, request):
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return await self._socket(request)
        if request.path.endswith("/count_tokens"):
            return web.json_response({"input_tokens": len(await request.read()) // 4})
        dialect = next((dialect for end, dialect in DIALECTS.items() if request.path.endswith(end)), None)
        if dialect is None or request.method != "POST":
            return web.json_response({"error": {"message": "not found"}}, status=404)
        events = self._answer(dialect, request, await _body(request))
        if not all(self.requests[-1].thinking):
            message = "Invalid `signature` in `thinking` block: it belongs to a different conversation"
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
            return web.json_response(error, status=400)
        if request.path.endswith(":generateContent"):
            return web.json_response(events[0])
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        end = "data: [DONE]\n\n" if dialect is Chat else ""
        return web.Response(text="".join(lines) + end, content_type="text/event-stream")

    async def _socket(self, request):
        socket = web.WebSocketResponse(max_msg_size=0)
        await socket.prepare(request)
        async for frame in socket:
            body = json.loads(frame.data)
            body["input"] = self._held.get(body.get("previous_response_id"), []) + body["input"]
            events = self._answer(Responses, request, body)
            response = events[-1]["response"]
            self._held[response["id"]] = body["input"] + response["output"]
            for event in events:
                await socket.send_json(event)
        return socket

    def _answer(self, dialect, request, body):
        history = dialect.history(body)
        results, tools = dialect.results(history), dialect.tools(body)
        thinking = Messages.thinking(body) if dialect is Messages else []
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.requests.append(Turn(request.path, headers, body, history, results, tools, "upgrade" in headers, thinking))
        step = self.choose(self.requests[-1]) if tools and body.get("generate", True) else DONE
        return list(dialect.events(body, step))

    def by_script(self, turn):
        if len(turn.results) >= len(self.script):
            return DONE
        step = self.script[len(turn.results)]
        return step(turn.results) if callable(step) else step


async def _body(request):
    data = await request.read()
    zipped = request.headers.get("Content-Encoding") == "zstd"
    return json.loads(zstandard.decompress(data, max_output_size=2**26) if zipped else data)


@contextmanager
def serving():
    provider = Provider()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", provider.handle)
    runner = web.AppRunner(app, shutdown_timeout=1, auto_decompress=False)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    provider.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield provider
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
