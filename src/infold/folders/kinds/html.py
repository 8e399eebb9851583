"""The folder for fetched pages: their headings, text, tables, code and links as Markdown."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape

from infold.folders import quoting
from infold.folders.kinds import markdown, prose
from infold.folders.layouts import Layout, Rewriting
from infold.folders.lines import signals
from infold.folders.protocol import Declined, Section

_MIN_SIZE = 4000
_PAGE = re.compile(r"<(?:!doctype html|html[\s>]|head>|body[\s>])", re.IGNORECASE)
_NESTING = re.compile(
    r"<(/?)(?!(?:area|br|circle|col|d[dt]|hr|img|input|li|link|meta|option|p|path|rect|source|t[dhr]|use|wbr)\b)"
    r"([a-z][\w-]*+)([^<>]*+)"
)
_MAX_OPEN = 2000  # An HTML parser's work for each tag grows with the tags that are still open.
_WORD = re.compile(r"[^\W_]+")
_NOT_A_LETTER = re.compile(r"[\W_]+")
_OWN_WORDS = re.compile(r"\[infold .*\]|^…\d+ more characters|(?<![^\s|\[])1\. ", re.MULTILINE)
_LABELS = ("Title", "Script", "input")
# What does not come from the running text: the title, scripts, pictures, links' targets, inputs and formulas.
_FROM_ELSEWHERE = re.compile(
    r"^(?:Title|Script): .*|!\[.{0,1000}?\](?=\()|(?<=[] ])\([^)]{0,2000}+\S*+|\[input [^]]{0,200}+|\$[^$]{0,2000}+\$"
)


class HtmlFolder:
    name = "html"

    def fold(self, section: Section) -> Iterator[Layout]:
        if not section.may_omit or len(section.text) < _MIN_SIZE * section.hint.detail:
            raise Declined("too small, or may not be omitted")
        before, html, after = _around_page(section.text)
        _check_nesting(html)
        page = markdown.of_page(html)
        heading = "HTML shown as Markdown, without scripts, styles or menus"
        if len(page.encode()) > prose.WHOLE_UP_TO * section.hint.detail:
            page = prose.shorten(page, prose.ROOM * section.hint.detail, signals.asked(section.context))
            heading += ", and in part. Unfold with a query for passages not shown"

        def reads_back(view: str) -> bool:
            shown = view.removeprefix(before).removesuffix(after)
            return len(before + shown + after) == len(view) and _quotes_page(shown, html)

        yield Rewriting(heading, f"{page}\n{after}", "rendering", reads_back, before)


def _around_page(text: str) -> tuple[str, str, str]:
    """What is printed before the page, such as HTTP headers; the page; and what follows it."""
    opening = _PAGE.search(text, 0, 3000)
    if opening is None:
        raise Declined("no page starts near the top")
    start = opening.start()
    on_its_line = text[text.rfind("\n", 0, start) + 1 : start].lstrip("\ufeff \t")
    if on_its_line and not on_its_line.startswith("<"):
        raise Declined("the page does not start a line")
    closing = max(text.rfind("</html>"), text.rfind("</HTML>"))
    stop = closing + len("</html>") if closing > start else len(text)
    return text[:start].lstrip("\ufeff").lstrip(), text[start:stop], text[stop:].lstrip()


def _quotes_page(view: str, html: str) -> bool:
    """Whether each word of a view is the page's own, and the words of its running text come in the page's order."""
    everything = unescape(html)
    running_text = _NOT_A_LETTER.sub("", markdown.parse(html).text())
    running_words = []
    for row in _OWN_WORDS.sub("", view).split("\n"):
        from_elsewhere = set(_WORD.findall(" ".join(_FROM_ELSEWHERE.findall(row)))).difference(_LABELS)
        if not all(word in everything or word in running_text for word in from_elsewhere):
            return False
        running_words += _WORD.findall(_FROM_ELSEWHERE.sub(" ", row))
    return quoting.are_in_order(running_words, running_text)


def _check_nesting(text: str) -> None:
    still_open: Counter[str] = Counter()
    depth = 0
    for closes, tag, rest in _NESTING.findall(text.lower()):
        if closes and not still_open[tag]:
            continue
        step = -1 if closes else 1
        still_open[tag] += step
        depth += step
        if depth > _MAX_OPEN or rest.count("=") > _MAX_OPEN:
            raise Declined("nested too deeply")
