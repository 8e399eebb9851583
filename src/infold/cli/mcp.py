"""`infold mcp`."""


def command() -> None:
    """Serve the tools unfold, fold and stats over MCP, on standard input and output."""
    import asyncio
    import gc
    import time

    began = time.monotonic()

    # The SDK makes many objects as it loads, and none is garbage. Passes over them would slow the start and the exit.
    gc.disable()
    from infold import library
    from infold.serve.mcp import serve_stdio

    gc.freeze()
    gc.enable()

    asyncio.run(serve_stdio(library.engine(), time.monotonic() - began))
