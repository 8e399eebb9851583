"""Which of the user's sentences a later one replaces.

This is a guess from wording, so little rests on it: the words stay in order under a heading that says that later ones
win. A replaced sentence only gets a note, or is the first to go behind the marker when there is no room for all.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from infold.folders.signals import terms

_LIFTS = re.compile(
    r"\b(?:no longer|any ?more|after all|scratch that|never ?mind|(?<!n't )(?<!not )(?<!never )forget|disregard"
    r"|correction|changed|moved|renamed|replaced|rotated|retired|lifted"
    r"|nicht mehr|vergiss|oublie|ya no|olvida|больше не|забудь)\b|不再",
    re.IGNORECASE,
)
_CHANGES = re.compile(
    rf"{_LIFTS.pattern}|\b(?:instead|rather|from (?:now|here) on|going forward|update(?=:)|change(?= (?:of|to)\b)"
    r"|switched|rebased|raised|lowered|bumped|postponed|slipped|took over"
    r"|stattdessen|ab jetzt|désormais|plutôt|en lugar de|a partir de a[hg]ora|вместо)\b"
    r"|改为|改成|変更|代わりに|대신|변경",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:never|don.?t|do not|must not|mustn.t|off.limits|nie|niemals|jamais|nunca)\b|不要|禁止")
_HINTS = re.compile(r"\b(?:now|actually|new|make (?:it|that)|jetzt|maintenant|a[hg]ora|теперь)\b|现在", re.IGNORECASE)
_GERUND = re.compile(r"\binstead of (?!using)\w+ing\b")  # "It panics instead of failing" changes nobody's mind.
_ADDS = re.compile(r"\b(?:also|too|as well|another|additionally|auch|aussi|también|тоже|также)\b", re.IGNORECASE)
_WISH = re.compile(r"\b(?:wants?|prefers?|rather|would like|i like|i'd like)\b", re.IGNORECASE)
_ASSIGNS = re.compile(r"^[^#]*(?:\b(?:is|are|ist|est|es)\b|=)[^#]*#|^[^#]*\bonly (?:\w+ ){0,2}#")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_NUMBER = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|[a-z]+teen|[a-z]+ty|hundred|thousand|million)"
_VALUES = re.compile(
    rf"(?P<money>[$€£¥]\d[\d,]*k?|\b(?:\d[\d,]* |(?:{_NUMBER}[ -]){{1,5}})(?:dollars|euros|pounds|USD|EUR)\b)"
    rf"|(?P<date>\b\d{{4}}-\d\d-\d\d\b|\b{_MONTH} \d\d?\b|\b\d\d? {_MONTH}|\b[A-Z][a-z]{{2,5}}day\b)"
    r"|(?P<zone>\b(?:UTC|GMT|CES?T|[PMCE][SD]T|(?:Pacific|Mountain|Central|Eastern|local) [Tt]ime)\b)"
    r"|(?P<units>\b(?:imperial|metric(?= (?:units|system|measure)))\b)|(?P<indent>\b(?:tabs|spaces)\b)"
    r"|(?P<time>\b\d\d?(?::\d\d| ?[ap]m)\b)"
    r"|(?P<number>(?<![\w./-])\d[\d.,]*+(?![\w/-]))"
    r"|(?P<code>(?<![\w./@-])(?=[\w./@-]*?(?:\d|\w[/_@]\w|\w\w\.\w\w))[\w./@-]*\w)"
    r"|(?P<name>\b(?!(?:The|This|Our|My)\b)[A-Z][a-z]+ [A-Z][a-z]+\b)",
    re.ASCII,
)
_EXCLUSIVE = {"zone", "units", "indent"}  # Kinds with few values, of which only one can be in force for a thing.
_NO_CLASH = {"number", "a.a"}  # Talk about code is full of numbers and file names that have nothing to do with another.
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ers?|ed|es|s|e)$")
_LOOK_BACK = 400  # Sentences. It bounds the work on a conversation that is all prose.
_LONGEST = 400

_Cue = Literal["", "hint", "sure", "lifts"]  # How plainly a sentence says that something has changed.


@dataclass(frozen=True, slots=True)
class _Reading:
    topic: frozenset[str]
    values: frozenset[tuple[str, str]]  # Each with its kind.
    frame: str  # The sentence with `#` for each value.

    @property
    def scoped(self) -> bool:
        return bool(re.search(r"\b(?:in|for|when) (?!#)", self.frame))


def values_in(sentence: str) -> frozenset[tuple[str, str]]:
    """The exact values in a sentence, each with its kind. Codes of one shape, such as `eu-west-1`, are one kind."""
    found = set()
    for match in _VALUES.finditer(sentence[:_LONGEST]):
        kind = match.lastgroup or ""
        if kind == "code":
            kind = re.sub(r"[^\W_]+", "a", match[0])
        found.add((kind, match[0]))
    return frozenset(found)


def replaced(sentences: Sequence[str], may_replace: Sequence[bool]) -> dict[int, int]:
    """Maps the index of each replaced sentence to that of its replacement."""
    readings = [_read(sentence) for sentence in sentences]
    found: dict[int, int] = {}
    frames: dict[str, int] = {}
    for at, (sentence, new) in enumerate(zip(sentences, readings, strict=True)):
        twin, frames[new.frame] = frames.get(new.frame), at
        if not may_replace[at] or len(sentence) > _LONGEST or sentence.rstrip().endswith(("?", "？")):
            continue
        if twin is not None and readings[twin].values != new.values and new.topic and _ASSIGNS.match(new.frame):
            found[twin] = at
        elif (cue := _cue(sentence)) or any(kind in _EXCLUSIVE for kind, _ in new.values):
            earlier = (old for old in range(max(0, at - _LOOK_BACK), at) if old not in found)
            score, old = max(((_likeness(readings[old], new, cue), old) for old in earlier), default=(0, 0))
            if score:
                found[old] = at
    return found


def _cue(sentence: str) -> _Cue:
    if _CHANGES.search(sentence.replace("instead of", "") if _GERUND.search(sentence) else sentence):
        return "lifts" if _LIFTS.search(sentence) else "sure"
    return "hint" if _HINTS.search(sentence) and not _ADDS.search(sentence) else ""


def _read(sentence: str) -> _Reading:
    sentence = sentence[:_LONGEST]
    frame = _VALUES.sub("#", sentence).lower().strip()
    topic = terms(_WISH.sub(" ", _CHANGES.sub(" ", frame)).replace("-", " ")) - {"never", "always", "don", "must"}
    values = values_in(sentence) | ({("wish", frame)} if _WISH.search(sentence) else set())
    values |= {(f"under {value.split('/')[0]}", value) for _, value in values if "/" in value[1:] and " " not in value}
    return _Reading(frozenset(_ENDING.sub("", word) for word in topic), values, frame)


def _likeness(old: _Reading, new: _Reading, cue: _Cue) -> float:
    """Above zero if `new` is about the same thing as `old` and says something else of it."""
    if old == new:
        return 0
    shared, sure = len(old.topic & new.topic), cue in ("sure", "lifts")
    fewer, more = sorted(max(1, len(reading.topic)) for reading in (old, new))
    cover, mutual = shared / fewer, shared / more
    clashes = {kind for kind, _ in old.values - new.values} & {kind for kind, _ in new.values - old.values}
    named = any(kind != "number" for kind, _ in old.values & new.values)
    if _FORBIDS.search(old.frame) and cue != "lifts" and not clashes & {"money", "date", "time"}:
        alike = False  # A prohibition stands until it is plainly lifted, or its limit is changed.
    elif clashes & _EXCLUSIVE:  # Two that each name their own place, as in "spaces in YAML", both hold.
        alike = (sure and (shared > 0 or fewer == 1)) or (shared > 0 and not (old.scoped or new.scoped))
    elif not cue:
        alike = False
    elif clashes - _NO_CLASH:
        alike = mutual >= 0.15 and (sure or len(old.values) <= 3)
        alike |= sure and any(kind.startswith("under ") for kind in clashes)
    elif clashes:
        alike = cover >= 0.5 and mutual >= 0.25
    else:
        alike = sure and mutual >= 0.3 and (named or (shared >= 2 and cover >= 0.6))
    return alike * (cover + mutual + bool(clashes) + named)
