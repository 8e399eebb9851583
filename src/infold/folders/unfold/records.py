"""The values that questions are asked of, and the reader that finds them in any text that holds JSON.

A value is None, a bool, a `Number`, a str, a `Record` or a list. The reader forgives what real results contain: stray
lines, Python's spelling, JSON inside a string, and a cut anywhere.
"""

import json
import re
from typing import Any

_TOKEN = re.compile(
    r"""(?P<open>[{\[])|(?P<close>[}\]])
    |(?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')(?P<colon>\s*+:)?
    |(?P<atom>-?\d[\d.eE+-]*+|true|false|null|True|False|None|NaN|-?Infinity)
    |(?P<stray>["'][^\n]*+|[^\s,{}\[\]"']++)""",
    re.VERBOSE,
)
_OPEN = re.compile(r"[{\[]")
_HOLDS_JSON = re.compile(r"""\s*+(?:\[\s*+)?\{\s*+["']""")
_WORDS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}
MAX_DEPTH = 40


class Number(str):
    """A number, as it was spelt."""

    __slots__ = ()


class Record(dict[str, Any]):
    """An object, a row or an element, which knows where it was written."""

    __slots__ = ("end", "is_whole", "line", "source", "start")

    def __init__(self, source: str, start: int, line: int, end: int | None = None) -> None:
        super().__init__()
        self.source = source
        self.start = start
        self.end = len(source) if end is None else end
        self.line = line  # In the original, from 1. Inside a string, this is the line of that string.
        self.is_whole = end is not None  # False if the text breaks off inside it.

    @property
    def text(self) -> str:
        return self.source[self.start : self.end].rstrip()

    def close(self, end: int) -> None:
        self.end = end
        self.is_whole = True

    def with_fields(self, fields: dict[str, Any]) -> "Record":
        copy = Record(self.source, self.start, self.line, self.end)
        copy.is_whole = self.is_whole
        copy.update(fields)
        return copy


def as_json(value: Any) -> str:
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{as_json(key)}:{as_json(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(as_json, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def spelt(value: Any) -> str:
    """A value as someone would type it in a query."""
    return value if isinstance(value, str) else as_json(value)


class JsonReader:
    """Reads one text. `values` are those at the top, and `covered` is how many characters they take."""

    def __init__(self, text: str, fixed_line: int | None = None, depth: int = 0) -> None:
        self.values: list[Any] = []
        self.covered = 0
        self.is_cut = False
        self._text = text
        self._depth = depth
        self._is_in_string = fixed_line is not None
        self._line = fixed_line or 1
        self._counted_to = 0

        position = 0
        while opening := _OPEN.search(text, position):
            value, position, is_whole = self._read(opening.start())
            if self._is_data(value, position - opening.start()):
                self.values.append(value)
                self.covered += position - opening.start()
                self.is_cut |= not is_whole

    def _is_data(self, value: Any, size: int) -> bool:
        """A log's "[12]" or "{}" is not."""
        if isinstance(value, dict):
            return bool(value)
        return any(isinstance(item, dict) and item for item in value) or size > len(self._text) / 2

    def _read(self, start: int) -> tuple[Any, int, bool]:
        """The object or list that opens here, where it ends, and whether it was closed."""
        top: list[Any] = []
        stack: list[Any] = [top]
        key = ""
        end = len(self._text)
        for token in _TOKEN.finditer(self._text, start):
            if token["colon"]:
                key = _unquoted(token["string"])
            elif token["close"]:
                closed = stack.pop()
                if isinstance(closed, Record):
                    closed.close(token.end())
                if len(stack) == 1:
                    return top[0], token.end(), True
            elif token["stray"] or (token["open"] and len(stack) + self._depth > MAX_DEPTH and top):
                end = token.start()
                break
            else:
                value = self._value(token, len(stack))
                _put(stack[-1], key, value)
                if token["open"]:
                    stack.append(value)

        for unclosed in stack:
            if isinstance(unclosed, Record):
                unclosed.end = end
        return top[0], end, False

    def _value(self, token: re.Match[str], depth: int) -> Any:
        if token["open"] == "{":
            return Record(self._text, token.start(), self._line_at(token.start()))
        if token["open"]:
            return []
        if atom := token["atom"]:
            return _WORDS[atom] if atom in _WORDS else Number(atom)

        text = _unquoted(token["string"])
        if _HOLDS_JSON.match(text) and text.rstrip().endswith(("}", "]")) and self._depth + depth < MAX_DEPTH:
            inner = JsonReader(text, self._line_at(token.start()), self._depth + depth)
            if inner.values and not inner.is_cut:
                return inner.values[0] if len(inner.values) == 1 else inner.values
        return text

    def _line_at(self, position: int) -> int:
        if not self._is_in_string:
            self._line += self._text.count("\n", self._counted_to, position)
            self._counted_to = position
        return self._line


def _put(container: Any, key: str, value: Any) -> None:
    if isinstance(container, list):
        container.append(value)
    else:
        container[key] = value


def _unquoted(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    if string[0] == "'":
        string = '"' + string[1:-1].replace("\\'", "'").replace('"', '\\"') + '"'
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return string[1:-1]
