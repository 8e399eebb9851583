"""The ways that programs space JSON. Naming one is enough to get a string that holds JSON back exactly."""

import json
import re

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|\{\}|\[\]|[{}\[\],:]|\s++', re.DOTALL)
_INDENT = re.compile(r"\n( {1,8})")


def style_of(text: str) -> str:
    """A guess from the start of the text, to be checked with `apply`."""
    indent = _INDENT.match(text, 1)
    style = f"indent={len(indent[1])}" if indent else "spaced" if '": ' in text[:200] else "compact"
    return style + " ascii" * ("\\u" in text and text.isascii())


def apply(text: str, style: str) -> str:
    """Works token by token, so the JSON may be cut off. White space at the very end is left as it is."""
    name, _, only_ascii = style.partition(" ")
    indent = " " * int(name[-1]) if name.startswith("indent") else ""
    gap = " " * (name != "compact")
    depth = 0

    def space(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        if token[0] == '"' or token in ("{}", "[]"):
            return token
        depth += (token in "{[") - (token in "}]")
        margin = "\n" + indent * min(depth, 64) if indent else gap * (token == ",")
        return (
            token + gap
            if token == ":"
            else margin + token
            if token in "}]"
            else token + margin
            if token in "{[,"
            else ""
        )

    body = text.rstrip()
    spaced = _TOKEN.sub(space, body).rstrip() + text[len(body) :]
    return re.sub(r"[^\0-~]+", lambda run: json.dumps(run[0])[1:-1], spaced) if only_ascii else spaced
