"""Reads what the user has told an agent: its options, its settings files and .env files."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any


def split_option(args: Sequence[str], *names: str) -> tuple[list[str], list[str]]:
    """The values given for an option, in any of its spellings, and the other arguments."""
    values, others = [], []
    rest = iter(args)
    for arg in rest:
        name, equals, value = arg.partition("=")
        if arg == "--":
            others += [arg, *rest]
        elif name in names and equals:
            values.append(value)
        elif arg in names and (following := next(rest, None)) is not None:
            values.append(following)
        elif arg[:2] in names and len(arg) > 2:
            values.append(arg[2:])
        else:
            others.append(arg)
    return values, others


def read_json(path: Path) -> dict[str, Any]:
    try:
        return parse_json(path.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError:
        return {}


def parse_json(text: str) -> dict[str, Any]:
    """An agent's settings, perhaps with comments and trailing commas. What is not an object counts as empty."""
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(rf'("(?:[^"\\]|\\.)*")|{extra}', r"\1", text, flags=re.DOTALL)
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge and lists add up, so that nothing of the user's is displaced."""
    result = dict(base)
    for key, value in over.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            value = merged(base[key], value)
        elif isinstance(value, list) and isinstance(base.get(key), list):
            value = base[key] + value
        result[key] = value
    return result


def sets(dotenv: Path, variable: str) -> bool:
    try:
        text = dotenv.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return False
    return bool(re.search(rf"^[ \t]*(?:export[ \t]+)?{variable}[ \t]*[=:]", text, re.MULTILINE))
