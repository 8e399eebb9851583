"""Full-text search over one tenant's originals.

It reads the originals themselves, the latest first, and keeps no index. So it adds nothing to a request or to the
store, and whatever has been purged or has expired cannot be found. One search stops after a page of hits or a few
seconds, and says where the next should go on.
"""

import re
import time
import unicodedata
from dataclasses import dataclass, replace

from infold.errors import InfoldError
from infold.folders.unfold.history import is_history
from infold.serve.dashboard import decisions
from infold.serve.dashboard.decisions import Decided
from infold.store import Store, browsing

_MOST_HITS = 20
_SECONDS = 3
_MOST_TERMS = 20
_BEFORE, _AFTER = 60, 160  # Characters that are shown around a match.
_TERM = re.compile(r'["“”]([^"“”]+)["“”]|(\S+)')
_ENCODED_FILE = re.compile(rb"data:[\w.+/-]+;base64,")  # Any short word occurs somewhere in base64.


@dataclass(frozen=True)
class Hit:
    id: str
    time: float  # When the original was last used.
    line: int
    excerpt: tuple[str, str, str]  # Of that line: the text before the match, the match, and the text after it.
    is_history: bool
    decided: Decided | None = None  # The latest decision about it.


@dataclass(frozen=True)
class Findings:
    hits: list[Hit]
    searched: int  # How many originals have been searched, counting from the latest.
    total: int


def terms_of(query: str) -> list[str]:
    """Words, and phrases in quotation marks."""
    terms = [_folded(phrase or word) for phrase, word in _TERM.findall(query)]
    if len(terms) > _MOST_TERMS:
        raise InfoldError(f"a search takes at most {_MOST_TERMS} words. Put a longer phrase in quotation marks")
    return list(dict.fromkeys(terms))


def search(store: Store, query: str, skipped: int = 0) -> Findings:
    """The originals that hold every term, in any case. `skipped` is where an earlier search stopped."""
    terms, ids = terms_of(query), browsing.original_ids(store)
    if not terms:
        raise InfoldError("give some words to search for, or an id or a marker")
    is_ascii = query.isascii()  # As it was typed, since folding turns ß into ss.
    deadline = time.monotonic() + _SECONDS
    hits, searched = [], len(ids)
    for id, used, encoded in browsing.originals(store, ids[skipped:]):
        if _holds_all(encoded, terms, is_ascii):
            hits.append(_hit(id, used, encoded.decode(errors="surrogatepass"), terms))
        if len(hits) == _MOST_HITS or time.monotonic() > deadline:
            searched = ids.index(id) + 1
            break
    return Findings(_described(store, hits), searched, len(ids))


def _folded(text: str) -> str:
    """Blind to case, and to whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", text).casefold()


def _holds_all(encoded: bytes, terms: list[str], is_ascii: bool) -> bool:
    if _ENCODED_FILE.match(encoded):
        return False
    if is_ascii:  # Bytes are several times quicker to search.
        lowered = encoded.lower()
        return all(term.encode() in lowered for term in terms)
    text = _folded(encoded.decode(errors="surrogatepass"))
    return all(term in text for term in terms)


def _hit(id: str, used: float, text: str, terms: list[str]) -> Hit:
    """Shows the first match of the rarest term, which says most about why the text was found."""
    folded = _folded(text)
    term = min(terms, key=folded.count)
    lines_before = folded.count("\n", 0, folded.find(term))
    line = text.split("\n", lines_before + 1)[lines_before].removesuffix("\r")
    return Hit(id, used, lines_before + 1, _excerpt(line, term), is_history(text))


def _excerpt(line: str, term: str) -> tuple[str, str, str]:
    line = unicodedata.normalize("NFC", line)
    match = re.search(re.escape(term), line, re.IGNORECASE)
    start, end = match.span() if match else (0, 0)  # Case folding also equates ß with ss, which a pattern does not.
    before, after = line[:start], line[end:]
    if len(before) > _BEFORE:
        before = f"…{before[-_BEFORE:]}"
    if len(after) > _AFTER:
        after = f"{after[:_AFTER]}…"
    return before, line[start:end], after


def _described(store: Store, hits: list[Hit]) -> list[Hit]:
    wanted = {hit.id for hit in hits if not hit.is_history}
    latest: dict[str, Decided] = {}
    for each in decisions.about(store, wanted):
        latest.setdefault(each.act.original, each)
        if len(latest) == len(wanted):
            break
    pinned = {each.act.original: each for each in decisions.with_pins(store, latest.values())}
    return [replace(hit, decided=pinned.get(hit.id)) for hit in hits]
