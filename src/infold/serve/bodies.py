"""Receives a request's body, within a size limit."""

import tempfile

from aiohttp import web

from infold.wire.base import Provider
from infold.wire.encodings import MB as MB
from infold.wire.encodings import TooLarge as TooLarge

# Above each provider's own limit, so that infold never refuses what the provider would take.
LIMITS: dict[Provider, int] = {"anthropic": 64 * MB, "gemini": 128 * MB, "openai": 576 * MB}
_HELD = 32 * MB  # No more than this is kept in memory until a body is known to be within its limit.


async def receive(request: web.Request, limit: int) -> bytes:
    if (length := request.content_length) is not None:
        if length > limit:
            raise TooLarge(limit)
        return await request.content.read()
    with tempfile.SpooledTemporaryFile(_HELD) as spool:
        async for chunk in request.content.iter_any():
            spool.write(chunk)
            if spool.tell() > limit:
                raise TooLarge(limit)
        spool.seek(0)
        return spool.read()
