"""The folder for XML that a program printed: JUnit results, lint reports, and lists of records from an API."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from infold.folders import renderer
from infold.folders.kinds.data import json, junit, lint
from infold.folders.kinds.data.values import MAX_DEPTH
from infold.folders.layouts import Layout, Rewriting
from infold.folders.protocol import Declined, Section

_MIN_SIZE = 2000
_START = re.compile(r"\ufeff?\s*+(?=<\?xml|<(?!html|!doctype|div|svg)[a-z])", re.IGNORECASE)


class XmlFolder:
    name = "xml"

    def fold(self, section: Section) -> Iterator[Layout]:
        text = section.text
        start = _START.match(text)
        if not section.may_omit or len(text) < _MIN_SIZE * section.hint.detail or not start:
            raise Declined("not a long XML document, or may not be omitted")
        root, unread = _read(text[start.end() :])
        layout = junit.layout(root, section) or lint.layout(root, section)
        if not layout and root.tag not in ("html", "svg") and "<!--" not in text and _has_records(root):
            layout = json.selected([{root.tag: _value(root)}], section, "XML shown as JSON", always=True)
        if not layout:
            raise Declined("neither a report nor a list of like records")
        yield _followed_by(layout, unread, section)


def _followed_by(layout: Rewriting, unread: str | None, section: Section) -> Rewriting:
    ending = "\n"
    if unread is not None:
        ending += renderer.notice(section.id, "the XML ends or breaks off here; the rest follows as it is") + unread

    def reads_back(view: str) -> bool:
        return view.endswith(ending) and layout.reads_back(view.removesuffix(ending))

    return replace(layout, body=layout.body.rstrip("\n") + ending, reads_back=reads_back)


def _read(text: str) -> tuple[Element, str | None]:
    """The root, as far as the text is well formed, and what is left if that is not all of it."""
    if "<!ENTITY" in text:
        raise Declined("it defines entities, which could expand without limit")
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    root, depth, unread = None, 0, None
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # So that the parser counts lines as this does.
    try:
        parser.feed(text)
        for event in parser.read_events():
            element = event[-1]
            assert isinstance(element, Element)
            element.tag = element.tag.rpartition("}")[2]
            root = element if root is None else root
            depth += 1 if event[0] == "start" else -1
            if depth > MAX_DEPTH // 2 - 2:
                raise Declined("nested too deeply")
    except ParseError as error:
        line, column = error.position
        from_its_line = text.split("\n", line - 1)[-1]
        if depth:  # Inside the root, the tag that broke is unread from its start.
            column = max(from_its_line.rfind("<", 0, column + 1), 0)
        unread = from_its_line[column:]
    except ValueError:
        raise Declined("its characters or its encoding are not allowed in XML") from None
    if root is None or len(unread or "") > len(text) * 0.7:
        raise Declined("not well-formed XML")
    if unread is None and depth:  # It stops in the middle of an element.
        unread = text[text.rfind("<") :]
    return root, unread


def _has_records(root: Element) -> bool:
    """Whether most elements are in records that repeat, with no prose running between them."""
    if any(element.tail and element.tail.strip() for element in root.iter()):
        return False
    total = _size(root)
    for parent in root.iter():
        for tag, number in Counter(child.tag for child in parent).most_common(1):
            if number >= 10 and sum(_size(child) for child in parent if child.tag == tag) > total * 0.6:
                return True
    return False


def _size(element: Element) -> int:
    """The number of elements in it, itself included."""
    return sum(1 for _ in element.iter())


def _value(element: Element) -> Any:
    text = (element.text or "").strip()
    if not element.attrib and not len(element):
        return text
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(child.tag, []).append(_value(child))
    members: dict[str, Any] = {f"@{name.rpartition('}')[2]}": value for name, value in element.attrib.items()}
    members |= {tag: found if len(found) > 1 else found[0] for tag, found in children.items()}
    return members | ({"#text": text} if text else {})
