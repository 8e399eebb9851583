"""The folder for YAML that a program printed, such as `kubectl get -o yaml`. It is judged and shown as JSON is."""

import re
from collections.abc import Iterator
from typing import Any

from infold.folders.kinds.data import json, values
from infold.folders.kinds.data.values import MAX_DEPTH, Run
from infold.folders.layouts import Layout
from infold.folders.protocol import Declined, Section

_MIN_SIZE = 8000
_MAX_SIZE = 2_000_000
_START = re.compile(r"\ufeff?\s*+(?:---\s*+)?(?:- )?[A-Za-z_][\w.-]*+:\s")
_COMMENT = re.compile(r"^ {0,8}#", re.MULTILINE)
_NUMBER = re.compile(r"-?(?:0|[1-9]\d*+)(?:\.\d++)?", re.ASCII)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


class YamlFolder:
    name = "yaml"

    def fold(self, section: Section) -> Iterator[Layout]:
        text = section.text
        if not section.may_omit or not _MIN_SIZE <= len(text) <= _MAX_SIZE or not _START.match(text):
            raise Declined("not a long YAML document, or may not be omitted")
        if _COMMENT.search(text) or "${{" in text:
            raise Declined("it has comments or templates, so a person wrote it")
        documents = _read(text)
        if not _has_records(documents):
            raise Declined("no list of like records")
        pieces = [Run(documents, ",")] if len(documents) > 1 else documents
        if layout := json.selected(pieces, section, "YAML shown as JSON", always=True):
            yield layout


def _read(text: str) -> list[Any]:
    """Built from the parser's events, which keeps each scalar's spelling, runs no tag, and bounds the depth."""
    import yaml

    stack: list[list[Any]] = [[]]
    try:
        for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.AliasEvent) or len(stack) > MAX_DEPTH:
                raise Declined("it has aliases, or is nested too deeply")
            if isinstance(event, yaml.ScalarEvent):
                stack[-1].append((event.value, not event.style))
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append([])
            elif isinstance(event, yaml.MappingEndEvent):
                members = _mapping(stack.pop())
                stack[-1].append(members)
            elif isinstance(event, yaml.SequenceEndEvent):
                items = list(map(_typed, stack.pop()))
                stack[-1].append(items)
    except (yaml.YAMLError, UnicodeError):
        raise Declined("not valid YAML") from None
    return list(map(_typed, stack[0]))


def _mapping(items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, tuple) for key in items[::2]):
        raise Declined("a key is not a scalar")
    return values.members_of([(key[0], _typed(item)) for key, item in zip(items[::2], items[1::2], strict=True)])


def _typed(item: Any) -> Any:
    if not isinstance(item, tuple):
        return item
    text, is_plain = item
    if not is_plain:
        return text
    return text.encode() if _NUMBER.fullmatch(text) else _WORDS.get(text, text)


def _has_records(value: Any) -> bool:
    """Whether the bulk of a document is like records, as an API's answer is and a settings file is not."""
    if not isinstance(value, dict | list):
        return False
    children = list(value.values()) if isinstance(value, dict) else value
    shapes = [frozenset(child) for child in children if isinstance(child, dict) and len(child) > 1]
    if len(shapes) >= 3 and len(frozenset.intersection(*shapes)) >= 2:
        return True
    sizes = [len(repr(child)) for child in children]
    return bool(sizes) and max(sizes) > sum(sizes) * 0.6 and _has_records(children[sizes.index(max(sizes))])
