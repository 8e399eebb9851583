"""One line for Claude Code's status line. It is run after every message, so it imports next to nothing.

Claude Code says which session it is, and how large its context. The rest comes from the note that `sessions` keeps.
"""

import json
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "sessions"
_PROMPT_PARTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def line(told: "dict[str, Any]", note: "dict[str, Any] | None", now: float) -> str:
    """`told` is what Claude Code sent. `note` is None if no request of this session has gone through infold."""
    usage = (told.get("context_window") or {}).get("current_usage") or {}
    context = sum(usage.get(part) or 0 for part in _PROMPT_PARTS)
    if note and "context_window" not in told:  # Older versions do not say, so the latest request stands in.
        context = int(next(reversed(note["expiries"]), 0))
    parts = _money(note) if note else []
    if context:
        parts.append(f"{context / 1000:,.0f}k context")
    if note:
        # Subagents share the session. The main thread's last request is the one of the size that Claude Code shows.
        expiry = note["expiries"].get(str(context))
        if expiry:
            parts.append(_cache(expiry - now))
    elif context:
        parts.append("no request seen")
    return "infold: " + (" | ".join(parts) or "ready")


def _money(note: "dict[str, Any]") -> list[str]:
    """The saving is an estimate, and net of infold's own costs."""
    if not note["weighted_baseline"]:
        return []
    has_price = note["has_price"]
    cost = note["cost"] if has_price else note["weighted_cost"]
    baseline = note["baseline"] if has_price else note["weighted_baseline"]
    word = "saved" if cost <= baseline else "lost"
    share = abs(baseline - cost) / baseline if baseline else 0
    percent = "<1%" if 0 < share < 0.01 else f"{share:.0%}"
    if not has_price:
        return [f"{word} {_roughly(percent)}"]
    return [_dollars(cost), f"{word} {_roughly(_dollars(abs(baseline - cost)))} ({percent})"]


def _dollars(amount: float) -> str:
    return "<$0.01" if 0 < amount < 0.01 else f"${amount:,.2f}"


def _roughly(figure: str) -> str:
    return figure if figure.startswith("<") else f"~{figure}"


def _cache(seconds: float) -> str:
    if seconds <= 0:
        return "cache cold"
    if seconds < 60:
        return "cache <1m"
    return f"cache {seconds // 60:.0f}m"


def is_session(name: object) -> bool:
    """Whether it is safe as a file's name."""
    return isinstance(name, str) and name.isascii() and len(name) <= 80 and name.replace("-", "").isalnum()


def read_note(home: str, session: object) -> "dict[str, Any] | None":
    if not is_session(session):
        return None
    try:
        with open(os.path.join(home, FOLDER, f"{session}.json"), "rb") as file:  # noqa: PTH118, PTH123 (pathlib is slow)
            note: dict[str, Any] = json.load(file)
    except (OSError, ValueError):
        return None
    return note


def main(home: str) -> int:
    try:
        told = json.load(sys.stdin.buffer)
        print(line(told, read_note(home, told["session_id"]), time.time()))
    except (ValueError, LookupError, TypeError, AttributeError):
        print("infold: expected the JSON that Claude Code gives its status line, on standard input", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
