"""Writes a page's headings, text, tables, code and links as Markdown."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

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
_SPACES = re.compile(" {2,}")
_BLANK_LINES = re.compile(r"\n{3,}")
_KEPT = "\ue000"  # Stands for a space or a line that tidying must not touch, while the page is built.


def parse(html: str) -> "LexborHTMLParser":
    from selectolax.lexbor import LexborHTMLParser

    return LexborHTMLParser(html.encode(errors="replace").decode().replace(_KEPT, ""))


def of_page(html: str) -> str:
    tree = parse(html)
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
    if len(page) < 300:  # A page with no text is drawn by its scripts, which are then what to fetch next.
        page = "\n".join([page, *scripts[:20]])
    return (heading + page).strip().replace(_KEPT, "")


def _tidy(text: str) -> str:
    lines = (line if line.startswith(_KEPT) else _SPACES.sub(" ", line).strip(" ") for line in text.split("\n"))
    return _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip("\n")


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
        parts = [part for part in node.iter() if part.tag != "caption"]
        rows = [row for part in parts for row in part.iter() if row.tag == "tr"]
        if len(rows) < 2 or node.css_first("td table, td pre, td h1, td h2"):
            return ""
        cells = [[_one_line(self.children(cell, depth + 3)).replace("|", "\\|") for cell in row.iter()] for row in rows]
        lines = [f"|{'|'.join(row)}|" for row in cells if any(row)]
        rule_under_header = "|-" * len(cells[0]) + "|"
        lines.insert(1, rule_under_header)
        caption = "".join(self.children(part, depth) for part in node.iter() if part.tag == "caption")
        return f"\n\n{caption}\n" + "\n".join(lines) + "\n\n"


def _leaf(node: "LexborNode", tag: str) -> str | None:
    if tag == "br":
        return "\n"
    if tag == "pre":
        parts = node.traverse(include_text=True)
        code = "".join("\n" if part.tag == "br" else part.text_content or "" for part in parts)
        return "\n\n```\n" + "".join(f"{_KEPT}{line}\n" for line in code.strip("\n").split("\n")) + "```\n\n"
    if tag == "math":
        return f"${_one_line(node.attributes.get('alttext') or node.text())}$"
    if tag == "img":
        alt = _one_line(node.attributes.get("alt") or "")
        source = node.attributes.get("src") or ""
        if len(source) >= 200:
            source = "…"
        return f"![{alt}]({source})" if alt else ""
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
        sign = "^" if tag == "sup" else "_"
        return sign + inner if len(inner) == 1 else f"{sign}({inner})"
    if tag in ("option", "button", "label"):
        return f"{inner} "
    mark = _MARKS.get(tag, "")
    return f"{mark}{inner}{mark}"


def _link(target: str, inner: str) -> str:
    if inner.strip() in ("#", "¶", "§"):
        return ""
    if target.startswith(("#", "javascript:", "data:")) or target == inner.strip():
        return inner
    if "\n" in inner.strip():  # A whole card that is one link.
        return f"{inner.rstrip()} ({target})\n\n"
    before = " " if inner[0].isspace() else ""
    after = " " if inner[-1].isspace() else ""
    return f"{before}[{inner.strip()}]({target}){after}"
