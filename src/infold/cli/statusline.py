"""`infold statusline`."""

import sys


def command() -> None:
    """Print a line for Claude Code's status line: cost, saving, context and cache. Reads its JSON on standard input."""
    from infold import settings
    from infold.agents import statusline
    from infold.errors import InfoldError

    if sys.stdin is None or sys.stdin.isatty():
        raise InfoldError("Claude Code runs this command. To set that up: infold install claude --statusline")
    sys.exit(statusline.main(str(settings.load().home)))
