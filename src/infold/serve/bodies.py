"""Receives a request's body, within a size limit."""

import tempfile

from aiohttp import web

from infold.wire.encodings import MB, TooLarge

_HELD = 32 * MB  # No more than this is kept in memory until a body is known to be within its limit.


async def receive(request: web.Request, limit: int) -> bytes:
    if (length := request.content_length) is not None:
        if length > limit:
            raise TooLarge(limit)
        return await request.content.read()
    chunks, size = [], 0
    async for chunk in request.content.iter_any():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise TooLarge(limit)
        if size > _HELD:
            return await _spooled(request, chunks, limit)
    return b"".join(chunks)


async def _spooled(request: web.Request, chunks: list[bytes], limit: int) -> bytes:
    try:
        with tempfile.TemporaryFile() as spool:
            spool.writelines(chunks)
            chunks.clear()
            async for chunk in request.content.iter_any():
                if spool.tell() + len(chunk) > limit:
                    raise TooLarge(limit)
                spool.write(chunk)
            spool.seek(0)
            return spool.read()
    except OSError:  # With no room on disk, what memory may hold is the limit.
        raise TooLarge(_HELD) from None
