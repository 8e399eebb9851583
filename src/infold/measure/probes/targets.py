"""What is worth checking for in a tool result. Each target is taken once, in the order it appears."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from infold.calls import numbering
from infold.folders.lines.signals import is_error

DIMENSIONS = NUMERICS, ARTIFACTS, ERRORS = ("numerics", "artifacts", "errors")

NUMBER = r"-?\d++(?:\.\d++)?+(?:[eE][+-]?\d++)?+(?![.:/-]\d)(?=[a-zA-Zµ]{0,3}+(?!\w))"
_PAIR = re.compile(
    rf"""(?:["'](?P<quoted>[^\W\d][\w .@$/-]{{0,60}}+)["'] ?:[ ]*+"""
    rf"""|(?<![\w./\\-])(?P<bare>[^\W\d][\w.-]{{0,60}}+)(?: ?= ?|:[ \t]++))["'$]?(?P<number>{NUMBER})"""
)
# Scripts without spaces are left out, since there a sentence runs straight into a path.
_LETTER = r"\w\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u052f"
_ARTIFACT = re.compile(
    r"""(?<![\w+.-])[a-z][a-z0-9+]{1,10}+://[^\s"'`<>()\[\]{}|\\,]++"""
    r"|(?<![\w-])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?![\w-])"
    rf"|(?<![\w\\])[A-Za-z]:(?:\\[{_LETTER}.@+$~-]++)++"
    rf"|(?<![{_LETTER}./@+~<-])[{_LETTER}.@+~-]*+(?:/[{_LETTER}.@+~-]++)++"
    r"|(?<![\w.-])(?=[0-9]*+[a-f])(?:(?=[a-f]*+[0-9])[0-9a-f]{7,128}+|[a-f]{12,128}+)(?![\w-])"
    r"|(?<![\w.-])(?=[0-9]*+[A-F])[0-9A-F]{12,128}+(?![\w-])",
    re.ASCII,
)
_FILE = re.compile(r"\.[A-Za-z]\w{0,7}$")
_CONTEXT = re.compile(r"(\.[A-Za-z]{1,5})-\d+-[^/]*+$")  # As in grep's `a.py-12-`.
_EXPONENT = re.compile(r"\d+e\d{1,3}")
_ANSI = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[()][A-Z0-9])")
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})++|\\["'\\/nrt]""")
_ESCAPED_LINE = re.compile(r'\\n(?![a-z])|\\":')  # But not the start of a name in a Windows path.
_NESTING = 3
_JSON_LINE = re.compile(r'\s*+[\[{]*+\s*+"(?:[^"\\]++|\\.)*+"\s*+[:,\]]|\s*+"(?:[^"\\]++|\\.)*+"\s*+$')
_FIELD = re.compile(r'(?:"((?:[^"\\]++|\\.)*+)"\s*+:\s*+)?"((?:[^"\\]++|\\.)*+)"(?!\s*+:)|"(?:[^"\\]++|\\.)*+"?')
_LONGEST_LINE = 2000  # A longer one is minified code or data, in which "error" reports nothing.


class Target(NamedTuple):
    dimension: str
    text: str
    key: str = ""  # Of a number.

    def __str__(self) -> str:
        return f"{self.key}: {self.text}" if self.key else self.text


def targets_in(original: str) -> list[Target]:
    lines = list(_opened(displayed(original), _NESTING))
    plain = "\n".join(unescaped(line) if _JSON_LINE.match(line) else line for line in lines)
    errors = [Target(ERRORS, error) for line in lines for error in _errors(line)]
    return list(dict.fromkeys([*numerics(plain), *artifacts(plain), *errors]))


def readings(text: str) -> list[str]:
    """The text, and then with each layer of escapes taken off: tools wrap JSON in strings, and that in more strings."""
    found = [text]
    while len(found) <= _NESTING and (plain := unescaped(found[-1])) != found[-1]:
        found.append(plain)
    return found


def _opened(text: str, depth: int) -> Iterator[str]:
    """The lines, with any that is a whole document in one escaped string taken apart."""
    for line in text.split("\n"):
        if depth and len(_ESCAPED_LINE.findall(line)) > 1 and (not _JSON_LINE.match(line) or '\\":' in line):
            yield from _opened(unescaped(line), depth - 1)
        else:
            yield line


def displayed(text: str) -> str:
    """What a terminal would show: no colour codes, and only the last state of a line that was redrawn."""
    text = _ANSI.sub("", text)
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")) if "\r" in text else text


def unescaped(text: str) -> str:
    """JSON's escapes as the characters they stand for."""
    return displayed(_ESCAPE.sub(_meaning, text))


def _meaning(escape: re.Match[str]) -> str:
    if escape[0] == "\\'":  # Python's and JavaScript's, which JSON lacks.
        return "'"
    return str(json.loads(f'"{escape[0]}"'))


def numerics(text: str) -> Iterator[Target]:
    return (Target(NUMERICS, pair["number"], pair["quoted"] or pair["bare"]) for pair in _PAIR.finditer(text))


def artifacts(text: str) -> Iterator[Target]:
    for match in _ARTIFACT.finditer(text):
        found = _CONTEXT.sub(r"\1", match[0]).rstrip(".:;!?")
        if _is_artifact(found):
            yield Target(ARTIFACTS, found)


def _is_artifact(found: str) -> bool:
    """The number `12345e100` is no hash, and `and/or`, `3/4` and `2024/01/31` are not paths."""
    if "://" in found or "/" not in found:
        return not _EXPONENT.fullmatch(found)
    is_like_a_path = found.count("/") > 1 or found.startswith(("~", ".")) or bool(_FILE.search(found))
    return is_like_a_path and any(map(str.isalpha, found))


def _errors(line: str) -> Iterator[str]:
    """In JSON the error is a string's content, which outlives any change in the layout around it."""
    if not _JSON_LINE.match(line):
        if len(line) <= _LONGEST_LINE and is_error(line):
            yield numbering.without_number(line).strip()
        return
    for key, value in _FIELD.findall(line):
        parts = [part.strip() for part in unescaped(value).split("\n")]
        for part in parts:
            named = len(parts) == 1 and key.lower() in ("error", "err", "exception")
            if part and len(part) <= _LONGEST_LINE and (named or is_error(part)):
                yield part
