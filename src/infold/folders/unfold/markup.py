"""Reads XML and YAML into the same values as JSON. Each reader returns None for a text that is not of its kind.

The folders have readers of their own, since a view needs the opposite of what a query does. A query needs to know where
each record stands, and wants an answer from any text. A view must keep every spelling, and gives up where it cannot.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from infold.folders.unfold.records import MAX_DEPTH, Number, Record

_XML_START = re.compile(r"\s*+(?=<[?!A-Za-z_])")
_YAML_START = re.compile(r"(?:\s*+(?:#.*+|---)\r?\n)*+\s*+(?:- )?[\"']?[\w./-]++[\"']?:\s")
_YAML_NUMBER = re.compile(r"-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][-+]\d++)?", re.ASCII)
_YAML_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_MOST_ALIASED = 200_000  # Values that aliases may repeat in all. Nested aliases multiply.


@dataclass(frozen=True, slots=True)
class Markup:
    values: list[Any]
    is_cut: bool = False


class _Unreadable(Exception):
    pass


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    start: int  # In bytes, as is the end.
    end: int | None = None
    children: list["_Element"] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


def read_xml(text: str) -> Markup | None:
    """Attributes and child elements are fields alike. An element's own text is the field "text"."""
    opening = _XML_START.match(text)
    if opening is None or "<!ENTITY" in text:  # Entities could expand without limit.
        return None
    reader = _XmlReader(text[opening.end() :], first_line=opening[0].count("\n") + 1)
    root = reader.parse()
    if root is None:
        return None
    document = Record(text, 0, root.line, len(text))
    document[root.tag] = reader.value_of(root)
    return Markup([document], is_cut=root.end is None)


class _XmlReader:
    def __init__(self, text: str, first_line: int) -> None:
        self._bytes = text.encode(errors="replace")
        self._first_line = first_line
        self._parser = expat.ParserCreate("utf-8")
        self._roots: list[_Element] = []
        self._open: list[_Element] = []
        self._repeated: set[tuple[str, str]] = set()  # A parent's tag, and a tag that it may have several of.

    def parse(self) -> _Element | None:
        """The root, as far as the text is well formed, if that is most of it."""
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._characters
        try:
            self._parser.Parse(self._bytes, True)
        except expat.ExpatError:
            if self._parser.ErrorByteIndex < 0.3 * len(self._bytes):
                return None
        except _Unreadable:
            return None
        for unclosed in self._open:
            self._note_repeats(unclosed)
        return self._roots[0] if self._roots else None

    def value_of(self, element: _Element, is_listed: bool = False) -> Any:
        own_text = "".join(element.texts).strip()
        if not element.attributes and not element.children and not is_listed:
            return own_text
        source = self._bytes[element.start : element.end].decode(errors="replace")
        record = Record(source, 0, element.line, None if element.end is None else len(source))

        tags = {child.tag for child in element.children}
        for name, value in element.attributes.items():
            record[f"@{name}" if name in tags else name] = value
        for child in element.children:
            if (element.tag, child.tag) in self._repeated:
                record.setdefault(child.tag, []).append(self.value_of(child, is_listed=True))
            else:
                record[child.tag] = self.value_of(child)
        if own_text:
            record["#text" if "text" in record else "text"] = own_text
        return record

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) >= MAX_DEPTH // 2:
            raise _Unreadable
        plain = {_local(name): value for name, value in attributes.items() if not name.startswith("xmlns")}
        line = self._first_line + self._parser.CurrentLineNumber - 1
        element = _Element(_local(tag), plain, line, self._parser.CurrentByteIndex)
        siblings = self._open[-1].children if self._open else self._roots
        siblings.append(element)
        self._open.append(element)

    def _end(self, tag: str) -> None:
        element = self._open.pop()
        position = self._parser.CurrentByteIndex  # At its closing tag, or just after a tag that closes itself.
        closes_itself = not element.children and not element.texts and self._bytes.endswith(b"/>", 0, position)
        element.end = position if closes_itself else self._bytes.find(b">", position) + 1
        self._note_repeats(element)

    def _characters(self, text: str) -> None:
        self._open[-1].texts.append(text)

    def _note_repeats(self, element: _Element) -> None:
        counts = Counter(child.tag for child in element.children)
        self._repeated.update((element.tag, tag) for tag, count in counts.items() if count > 1)


def _local(name: str) -> str:
    return name.rpartition(":")[2]


def read_yaml(text: str) -> Markup | None:
    """Built from the parser's events, which runs no tag and bounds the depth."""
    if not _YAML_START.match(text):
        return None
    import yaml

    builder = _YamlBuilder(text)
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.ScalarEvent):
                builder.add(_yaml_scalar(event.value, is_plain=not event.style), event.anchor)
            elif isinstance(event, yaml.AliasEvent):
                builder.repeat(event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.open(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close(event, is_mapping=isinstance(event, yaml.MappingEndEvent))
    except (yaml.YAMLError, UnicodeError, _Unreadable):
        return None
    return Markup(builder.documents)


class _YamlBuilder:
    def __init__(self, text: str) -> None:
        self.documents: list[Any] = []
        self._text = text
        self._open: list[tuple[Any, list[Any], int]] = []  # Its opening event, its items, and the count before it.
        self._anchors: dict[str | None, tuple[Any, int]] = {}  # Each with the number of values in it.
        self._count = 0

    def add(self, value: Any, anchor: str | None, size: int = 1) -> None:
        items = self._open[-1][1] if self._open else self.documents
        items.append(value)
        self._count += 1
        if anchor:
            self._anchors[anchor] = value, size

    def repeat(self, anchor: str | None) -> None:
        if anchor not in self._anchors:
            raise _Unreadable
        value, size = self._anchors[anchor]
        self._count += size
        if self._count > len(self._text) + _MOST_ALIASED or _depth(value) + len(self._open) > MAX_DEPTH:
            raise _Unreadable
        self.add(value, None)

    def open(self, event: Any) -> None:
        if len(self._open) >= MAX_DEPTH:
            raise _Unreadable
        self._open.append((event, [], self._count))

    def close(self, event: Any, is_mapping: bool) -> None:
        opening, items, count_before = self._open.pop()
        value = self._mapping(opening, event, items) if is_mapping else items
        self.add(value, opening.anchor, self._count - count_before + 1)

    def _mapping(self, opening: Any, closing: Any, items: list[Any]) -> Record:
        start, end = opening.start_mark.index, closing.end_mark.index
        if not opening.flow_style:  # A block starts with its line, where its dash and its indentation are.
            start -= opening.start_mark.column
        record = Record(self._text, start, opening.start_mark.line + 1, end)
        merged: dict[str, Any] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            name = str(key).lower() if isinstance(key, bool) else str(key)
            if name in record:  # YAML forbids this, so the text only looks like YAML, as "INFO: started" does.
                raise _Unreadable
            if name == "<<" and isinstance(value, dict):
                merged = value
            else:
                record[name] = value
        for name, value in merged.items():
            record.setdefault(name, value)
        return record


def _yaml_scalar(text: str, is_plain: bool) -> Any:
    if not is_plain:
        return text
    return Number(text) if _YAML_NUMBER.fullmatch(text) else _YAML_WORDS.get(text.lower(), text)


def _depth(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0
