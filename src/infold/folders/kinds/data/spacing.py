"""The ways that programs space JSON. Naming one is enough to get a string that holds JSON back exactly."""

import json
import re

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|\{\}|\[\]|[{}\[\],:]|\s++', re.DOTALL)
_INDENT = re.compile(r"\n( {1,8})")
_DEEPEST = 64


def style_of(text: str) -> str:
    """A guess from the start of the text, to be checked with `apply`."""
    if indent := _INDENT.match(text, 1):
        style = f"indent={len(indent[1])}"
    else:
        style = "spaced" if '": ' in text[:200] else "compact"
    escapes_all_but_ascii = "\\u" in text and text.isascii()
    return f"{style} ascii" if escapes_all_but_ascii else style


def apply(text: str, style: str) -> str:
    """Works token by token, so the JSON may be cut off. White space at the very end is left as it is."""
    name, _, only_ascii = style.partition(" ")
    indent = " " * int(name[-1]) if name.startswith("indent") else ""
    gap = "" if name == "compact" else " "
    depth = 0

    def new_line() -> str:
        return "\n" + indent * min(depth, _DEEPEST) if indent else ""

    def spaced(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        if token == ":":
            return token + gap
        if token == ",":
            return token + (new_line() or gap)
        if token in ("{", "["):
            depth += 1
            return token + new_line()
        if token in ("}", "]"):
            depth -= 1
            return new_line() + token
        return "" if token.isspace() else token

    body = text.rstrip()
    result = _TOKEN.sub(spaced, body).rstrip() + text[len(body) :]
    return re.sub(r"[^\0-~]+", lambda run: json.dumps(run[0])[1:-1], result) if only_ascii else result
