"""`infold mcp`."""


def command() -> None:
    """Serve the tools unfold, fold and stats over MCP, on standard input and output."""
    import asyncio
    import time

    began = time.monotonic()

    from infold import library
    from infold.serve.mcp import serve_stdio

    asyncio.run(serve_stdio(library.engine(), time.monotonic() - began))
