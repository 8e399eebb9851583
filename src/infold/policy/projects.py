"""The project that a request belongs to, from the working directory that coding agents state in their prompt."""

import re

from infold.wire.request import Request

_STATED = re.compile(
    r"(?:<cwd>|orking [Dd]irectory(?:: | \()|orking in the directory: |Workspace Directories:\W{1,12}?)"
    r"((?:[A-Za-z]:|~)?[/\\][^\n<)]{0,400})"
)
_OPENING = 8  # Items.


def stated(request: Request) -> str:
    """The folder's own name, or "". Results are not searched: they may quote any path."""
    for item in (request.system, *request.items[:_OPENING]):
        for block in item.blocks:
            if block.kind == "text" and item.role != "assistant" and (found := _STATED.search(block.text)):
                return re.split(r"[/\\]", found[1].strip().rstrip("/\\"))[-1]
    return ""
