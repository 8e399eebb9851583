"""The folder for fetched pages: their headings, text, tables, code and links as Markdown."""

import re
from collections import Counter
from collections.abc import Iterator
from html import unescape
from typing import TYPE_CHECKING

from infold.folders.kinds import prose
from infold.folders.layouts import Layout, Rewriting
from infold.folders.lines import signals
from infold.folders.protocol import Declined, Section

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

_MIN_SIZE = 4000
_PAGE = re.compile(r"<(?:!doctype html|html[\s>]|head>|body[\s>])", re.IGNORECASE)
_NESTING = re.compile(
    r"<(/?)(?!(?:area|br|circle|col|d[dt]|hr|img|input|li|link|meta|option|p|path|rect|source|t[dhr]|use|wbr)\b)"
    r"([a-z][\w-]*+)([^<>]*+)"
)
_MAX_OPEN = 2000  # An HTML parser's work for each tag grows with the tags that are still open.
_MAX_DEPTH = 120
_UNSEEN = ["script", "style", "template", "svg", "iframe", "noscript", "canvas", "link", "meta"]
_FURNITURE = (
    "nav, body > header, body > footer, [role=navigation], [role=banner], [role=contentinfo], [role=search], [hidden],"
    " [aria-hidden=true], .navbox, .sidebar, .noprint, .breadcrumb, .breadcrumbs, .toc, #toc, .sr-only, .headerlink,"
    " .mw-editsection, .mw-cite-backlink, .cookie-banner, .skip-link, #footer"
)
_BLOCKS = frozenset(
    """address article aside blockquote body caption dd details dialog div dl dt fieldset figcaption figure footer form
    header hr main ol p section summary tbody td tfoot th thead tr ul""".split()  # noqa: SIM905
)
_MARKS = {"code": "`", "kbd": "`", "samp": "`", "tt": "`", "del": "~~", "s": "~~", "strike": "~~"}
_SPACE = re.compile(r"[ \t\r\n\f\xa0]+")
_KEPT = "\ue000"  # Stands for a space or a line that tidying must not touch, while the page is built.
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
        page = to_markdown(html)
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
    running_text = _NOT_A_LETTER.sub("", _parse(html).text())
    position = 0
    for row in _OWN_WORDS.sub("", view).split("\n"):
        from_elsewhere = set(_WORD.findall(" ".join(_FROM_ELSEWHERE.findall(row)))).difference(_LABELS)
        if not all(word in everything or word in running_text for word in from_elsewhere):
            return False
        for word in _WORD.findall(_FROM_ELSEWHERE.sub(" ", row)):
            position = running_text.find(word, position)
            if position < 0:
                return False
            position += len(word)
    return True


def _parse(html: str) -> "LexborHTMLParser":
    from selectolax.lexbor import LexborHTMLParser

    return LexborHTMLParser(html.encode(errors="replace").decode().replace(_KEPT, ""))


def _check_nesting(text: str) -> None:
    still_open: Counter[str] = Counter()
    depth = 0
    for closes, tag, rest in _NESTING.findall(text.lower()):
        step = -(still_open[tag] > 0) if closes else 1
        still_open[tag] += step
        depth += step
        if depth > _MAX_OPEN or rest.count("=") > _MAX_OPEN:
            raise Declined("nested too deeply")


def to_markdown(html: str) -> str:
    tree = _parse(html)
    title = tree.css_first("title")
    heading = f"Title: {_SPACE.sub(' ', title.text()).strip()}\n\n" if title else ""
    scripts = [f"Script: {source}" for node in tree.css("script[src]") if (source := node.attributes["src"])]
    tree.strip_tags(_UNSEEN)
    if tree.body is None:
        return heading.strip()
    furniture = {node.mem_id for node in tree.body.css(_FURNITURE)}
    full = len(tree.body.text(strip=True))
    page = _tidy(_Writer(furniture).children(tree.body, 0))
    if len(page) < full / 5:  # What looked like furniture was the page.
        page = _tidy(_Writer(set()).children(tree.body, 0))
    # A page with no text is drawn by its scripts, which are then what to fetch next.
    return (heading + page + "\n" + "\n".join(scripts[:20] * (len(page) < 300))).strip().replace(_KEPT, "")


def _tidy(text: str) -> str:
    lines = (re.sub(" {2,}", " ", line).strip(" ") if _KEPT not in line[:1] else line for line in text.split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")


def _one_line(text: str) -> str:
    return " ".join(text.replace(_KEPT, "").split())


class _Writer:
    def __init__(self, furniture: set[int]) -> None:
        self._furniture = furniture

    def children(self, node: "LexborNode", depth: int) -> str:
        if depth > _MAX_DEPTH:
            return _SPACE.sub(" ", node.text(separator=" "))
        return "".join([self._node(child, depth + 1) for child in node.iter(include_text=True)])

    def _node(self, node: "LexborNode", depth: int) -> str:
        tag = node.tag or "-"
        if tag == "-text":
            return _SPACE.sub(" ", node.text_content or "")
        if tag[0] == "-" or node.mem_id in self._furniture:
            return ""
        if tag == "table" and (table := self._table(node, depth)):
            return table
        if (leaf := _leaf(node, tag)) is not None:
            return leaf
        return _wrap(node, tag, self.children(node, depth))

    def _table(self, node: "LexborNode", depth: int) -> str:
        """Nothing if the table only lays the page out."""
        rows = [
            row for part in node.iter() for row in (part.iter() if part.tag != "caption" else ()) if row.tag == "tr"
        ]
        if len(rows) < 2 or node.css_first("td table, td pre, td h1, td h2"):
            return ""
        cells = [[_one_line(self.children(cell, depth + 3)).replace("|", "\\|") for cell in row.iter()] for row in rows]
        lines = [f"|{'|'.join(row)}|" for row in cells if any(row)]
        lines[1:1] = ["|-" * len(cells[0]) + "|"]
        caption = "".join(self.children(part, depth) for part in node.iter() if part.tag == "caption")
        return f"\n\n{caption}\n" + "\n".join(lines) + "\n\n"


def _leaf(node: "LexborNode", tag: str) -> str | None:
    if tag == "br":
        return "\n"
    if tag == "pre":
        code = "".join(part.text_content or "\n" * (part.tag == "br") for part in node.traverse(include_text=True))
        return "\n\n```\n" + "".join(f"{_KEPT}{line}\n" for line in code.strip("\n").split("\n")) + "```\n\n"
    if tag == "math":
        return f"${_one_line(node.attributes.get('alttext') or node.text())}$"
    if tag == "img":
        alt, source = _one_line(node.attributes.get("alt") or ""), node.attributes.get("src") or ""
        return f"![{alt}]({source if len(source) < 200 else '…'})" if alt else ""
    if tag == "input" and node.attributes.get("name") and node.attributes.get("type") != "hidden":
        return f" [input {node.attributes['name']}] "
    return None


def _wrap(node: "LexborNode", tag: str, inner: str) -> str:
    if not inner.strip():
        return " " if inner else ""
    if tag in _BLOCKS:
        return f"\n\n{inner}\n\n" if node.parent is None or node.parent.tag != "li" else f"\n{inner}\n"
    if tag == "li":
        first, *rest = [line for line in _tidy(inner).split("\n") if line] or [""]
        bullet = "1." if node.parent is not None and node.parent.tag == "ol" else "-"
        return "\n".join(["", f"{bullet} {first}", *(f"{_KEPT}  {line}" for line in rest)])
    if len(tag) == 2 and tag[0] == "h" and tag[1] in "123456":
        return f"\n\n{'#' * int(tag[1])} {_one_line(inner)}\n\n"
    if tag == "a":
        return _link(node.attributes.get("href") or "#", inner)
    if tag in ("sup", "sub") and not inner.lstrip().startswith("["):
        return f"{'^' if tag == 'sup' else '_'}{inner if len(inner) == 1 else f'({inner})'}"
    mark = _MARKS.get(tag, "")
    return f"{mark}{inner}{mark}" + " " * (tag in ("option", "button", "label"))


def _link(target: str, inner: str) -> str:
    if inner.strip() in ("#", "¶", "§"):
        return ""
    if target.startswith(("#", "javascript:", "data:")) or target == inner.strip():
        return inner
    if "\n" in inner.strip():  # A whole card that is one link.
        return f"{inner.rstrip()} ({target})\n\n"
    return f"{' ' * inner[0].isspace()}[{inner.strip()}]({target}){' ' * inner[-1].isspace()}"
