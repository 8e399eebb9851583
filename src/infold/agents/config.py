"""Reads what the user has told an agent: its options, its settings files and .env files."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from infold import charsets

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*.*?\*/"
_TRAILING_COMMA = r",(?=\s*[]}])"
_DOTENV_LINE = re.compile(
    r"""(?<![^\r\n])  # The start of a line, whichever way lines end.
        [ \t]*(?:export[ \t]+)?(?P<name>[\w.-]+)[ \t]*[=:][ \t]*
        (?P<value>"[^"]*"|'[^']*'|`[^`]*`|(?:[^\#\r\n]*[^\#\s])?)
        [^\r\n]*\r?\n?""",
    re.VERBOSE,
)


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


def read_text(path: Path, errors: str = "strict") -> str:
    """Line ends stay as they are."""
    return charsets.decode(path.read_bytes(), errors)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return parse_json(read_text(path, errors="replace"))
    except OSError:
        return {}


def parse_json(text: str) -> dict[str, Any]:
    """An agent's settings, perhaps with comments and trailing commas. What is not an object counts as empty."""
    try:
        value = json.loads(without_comments(text))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def without_comments(text: str) -> str:
    """Strict JSON, out of JSON with comments and trailing commas. Lines keep their numbers, for error messages."""

    def kept(found: re.Match[str]) -> str:
        return found["string"] or "\n" * found[0].count("\n")

    for extra in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(f"(?P<string>{_STRING})|{extra}", kept, text, flags=re.DOTALL)
    return text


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


def read_dotenv(file: Path) -> dict[str, str]:
    try:
        return parse_dotenv(read_text(file, errors="replace"))
    except OSError:
        return {}


def parse_dotenv(text: str) -> dict[str, str]:
    return {name: line["value"].strip("\"'`") for name, line in dotenv_lines(text).items()}


def dotenv_lines(text: str) -> dict[str, re.Match[str]]:
    """The line that sets each variable. The last one counts."""
    return {line["name"]: line for line in _DOTENV_LINE.finditer(text)}
