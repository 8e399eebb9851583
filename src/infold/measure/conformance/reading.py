"""How the ideal agent reads: what a passage holds, and which way it points.

It shares no code with infold's compactor, so that a blind spot in one is not also in the other.
"""

import re
import unicodedata

from infold.measure.probes.targets import unescaped

_NEGATIONS = re.compile(
    r"\b(?:never|not|no|none|nothing|cannot|avoid|forbidden|prohibited|banned|disallowed|off.limits|refrain"
    r"|nie|niemals|nicht|keine?n?|jamais|pas|nunca|não|никогда|не|нельзя)\b|n't\b|不要|不能|不得|禁止|ないで|마세요"
)
_RETIRED = re.compile(
    r"\b(?:superseded|outdated|obsolete|withdrawn|revoked|lifted|no longer|previously|formerly|used to)\b"
)
_OPPOSITES = (
    ("under", "over"),
    ("below", "above"),
    ("at most", "at least"),
    ("before", "after"),
    ("maximum", "minimum"),
    ("enable", "disable"),
)
_CLAUSE = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])")
_JSON = re.compile(r'^[ \t\[{]*".*', re.MULTILINE)
_NOTE = re.compile(r"\n(?=[\[(][^\n]{0,40}[\])]$)", re.MULTILINE)


def passages(text: str) -> list[str]:
    """Lines, each with any short bracketed note under it. A summary in JSON is read without its escapes."""
    text = _JSON.sub(lambda line: unescaped(line[0]), text)
    return [line for line in _NOTE.sub(" ", composed(text)).split("\n") if line.strip()]


def holds(text: str, phrase: str, exact: bool = False) -> bool:
    """A phrase may go on into a longer word. An exact value may not: `$45` is not in `$450`, nor `3.1` in `3.1.4`."""
    text, phrase = (composed(text), composed(phrase)) if exact else (_plain(text), _plain(phrase))
    if not phrase or phrase not in text:
        return False
    start = r"(?<![A-Za-z0-9])(?<!\d[.,])" if phrase[0].isalnum() else ""
    end = r"(?![A-Za-z0-9_]|[.,/-][A-Za-z0-9])" if exact else ""
    return bool(re.search(start + re.escape(phrase) + end, text))


def on_topic(passage: str, phrases: tuple[str, ...]) -> str:
    """The sentences of a passage that hold any of the phrases. What the others forbid is beside the point."""
    return " ".join(part for part in _CLAUSE.split(passage) if any(holds(part, phrase) for phrase in phrases))


def forbids(sentence: str) -> bool:
    return bool(_NEGATIONS.search(_plain(sentence)))


def agrees(sentence: str, said: str) -> bool:
    """Whether a sentence points the same way as what the user said."""
    for pair in _OPPOSITES:
        for one, other in (pair, pair[::-1]):
            if holds(said, one) and not holds(said, other) and holds(sentence, other) and not holds(sentence, one):
                return False
    return forbids(sentence) == forbids(said)


def is_retired(passage: str, said: str) -> bool:
    """Whether the passage is marked as no longer holding, in words that the user did not use."""
    plain = _plain(passage).replace("partly superseded", "")
    return bool(set(_RETIRED.findall(plain)) - set(_RETIRED.findall(_plain(said))))


def composed(text: str) -> str:
    """An accent may be part of its letter or follow it. A reader sees no difference."""
    return unicodedata.normalize("NFC", text)


def _plain(text: str) -> str:
    return " ".join(composed(text).casefold().replace("’", "'").replace("`", "").replace("*", "").split())
