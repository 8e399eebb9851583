"""MCP over streamable HTTP: hands one aiohttp request to the SDK's ASGI transport.

It keeps no session, so any replica can answer any call, and nothing outlives the request of the tenant who made it.
"""

from collections.abc import MutableMapping
from typing import Any

from aiohttp import web
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from infold.engine import Engine
from infold.serve import bodies, mcp
from infold.serve.refusal import Refusal
from infold.wire import encodings

Message = MutableMapping[str, Any]

_LIMIT = 32 * encodings.MB


async def answer(request: web.Request, engine: Engine) -> web.Response:
    try:
        unread = [await bodies.receive(request, _LIMIT)]
    except encodings.TooLarge as error:
        raise Refusal(413, str(error)) from None
    response, pieces = web.Response(), []

    async def receive() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        if message["type"] == "http.response.start":
            response.set_status(message["status"])
            response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
        pieces.append(message.get("body", b""))

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b"", "headers": headers}
    manager = StreamableHTTPSessionManager(
        mcp.server(lambda context: engine), json_response=True, stateless=True, max_request_body_size=_LIMIT
    )
    async with manager.run():
        await manager.handle_request(scope, receive, send)
    response.body = b"".join(pieces)
    return response
