"""Which of the user's sentences a later one replaces.

This is a guess from wording, so little rests on it: the words stay in order under a heading that says that later ones
win. A replaced sentence only gets a note, or is the first to go behind the marker when there is no room for all.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from infold.folders.lines.dates import MONTHS
from infold.folders.lines.signals import terms

_LIFTS = re.compile(
    r"\b(?:no longer|any ?more|after all|scratch that|never ?mind|(?<!n't )(?<!not )(?<!never )forget|disregard"
    r"|correction|lifted|nicht mehr|vergiss|oublie|ya no|olvida|больше не|забудь)\b|不再",
    re.IGNORECASE,
)
_MOVES = re.compile(r"\b(?:changed|moved|renamed|replaced|rotated|retired)\b", re.IGNORECASE)
_CHANGES = re.compile(
    rf"{_LIFTS.pattern}|{_MOVES.pattern}|\b(?:instead|rather|from (?:now|here) on|going forward|update(?=:)"
    r"|change(?= (?:of|to)\b)|switched|switch(?= the\b)|rebased|raised|lowered|bumped|postponed|rescheduled"
    r"|slipped|t(?:ook|aken) over|i meant"
    r"|stattdessen|ab jetzt|verschoben|désormais|plutôt|finalement|en lugar de|a partir de a[hg]ora|corrección"
    r"|вместо|перенес\w+)\b"
    r"|改为|改成|変更|代わりに|대신|변경",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"\b(?:never|don.?t|do not|must not|mustn.t|off.limits|nie|niemals|jamais|nunca)\b|不要|禁止")
_HINTS = re.compile(  # A "now" that opens an order only leads to the next step.
    r"\b(?:(?<=.)now|now(?= (?:the|it|we)\b)|actually|new|make (?:it|that)|these days|from today"
    r"|jetzt|maintenant|a[hg]ora|теперь)\b|现在",
    re.IGNORECASE,
)
_REPORTS = re.compile(r"\b(?:was|were|had|did|failed|turn(?:s|ed) out)\b", re.IGNORECASE)  # A finding, not a decision.
_INSISTS = re.compile(r"\b(?:always|immer|toujours|siempre|sempre|всегда)\b")
_GERUND = re.compile(r"\binstead of (?!using)\w+ing\b")  # "It panics instead of failing" changes nobody's mind.
_ADDS = re.compile(r"\b(?:also|too|as well|another|additionally|auch|aussi|también|тоже|также)\b", re.IGNORECASE)
_WISH = re.compile(r"\b(?:wants?|prefers?|rather|would like|i like|i'd like)\b", re.IGNORECASE)
# Wording that gives a thing its one value. "Close ticket #" and "the office is closed on #" can hold of many.
_ASSIGNS = re.compile(
    r"(?:\b(?:is|are|ist|est|es|é)(?: (?:on|at|in|due|due on|now|der|le|de))?|[=—是は]|\bonly(?: \w+){0,2}|\bset .* to)"
    r" ?#|\buse # as\b"
)
_BOUNDS = re.compile(r"\b(?:under|below|at most|up to|more than|by) ?#")  # Of an amount, not of a folder or an author.
_AMOUNTS = {"money", "number", "date", "time"}
_FILLER = frozenset({"the", "a", "an", "our", "is", "are", "be", "must", "should", "as", "use", "now"})
_SCOPE = re.compile(r"\b(?:in|for|when) (?:(?:the|an?|my|our) )?+(\w+)")
_FROM = re.compile(r"\bfrom (?:the )?(\w+)")
_BRANCH = re.compile(r"(\w+/)[\w/-]+")
_MONTH = rf"(?:{MONTHS})[a-z]*"
_NUMBER = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|[a-z]+teen|[a-z]+ty|hundred|thousand|million)"
_VALUES = re.compile(
    rf"(?P<money>[$€£¥]\d[\d,]*k?|\b\d[\d.,]* ?€"
    rf"|\b(?:\d[\d,]* |(?:{_NUMBER}[ -]){{1,5}})(?:dollars|euros|pounds|USD|EUR)\b)"
    rf"|(?P<date>\b\d{{4}}-\d\d-\d\d\b|\b\d\d?\.\d\d\.\d{{4}}\b"
    rf"|\b{_MONTH} \d\d?\b|\b\d\d? {_MONTH}|\b[A-Z][a-z]{{2,5}}day\b)"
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

_Cue = Literal["", "hint", "sure", "moves", "lifts"]  # How plainly a sentence says that something has changed.
_UNSURE = ("", "hint")


@dataclass(frozen=True, slots=True)
class _Reading:
    topic: frozenset[str]
    values: frozenset[tuple[str, str]]  # Each with its kind.
    kinds: frozenset[str]  # Of those values.
    frame: str  # The sentence with `#` for each value.
    words: tuple[str, ...]  # Stems and punctuation, in order.
    scope: frozenset[str]  # What it is said to hold for, as in "for hotels" or "in the Go code".


class _Index:
    """Finds the sentences that have something in common with a new one, so that it is compared with no others."""

    def __init__(self) -> None:
        self._positions: dict[str, list[int]] = defaultdict(list)

    def add(self, position: int, keys: Iterable[str]) -> None:
        """Positions must be added in rising order."""
        for key in keys:
            self._positions[key].append(position)

    def since(self, first: int, keys: Iterable[str]) -> set[int]:
        found: set[int] = set()
        for key in keys:
            positions = self._positions[key]
            found.update(positions[bisect_left(positions, first) :])
        return found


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
    readings = _readings(sentences)
    found: dict[int, int] = {}
    last_with_wording: dict[frozenset[str], int] = {}
    index = _Index()
    for at, (sentence, new) in enumerate(zip(sentences, readings, strict=True)):
        wording = frozenset(word for word in new.words if word.isalnum()) - _FILLER
        twin = last_with_wording.get(wording)
        keys = _keys(new)
        if may_replace[at] and len(sentence) <= _LONGEST and not sentence.rstrip().endswith(("?", "？")):
            cue = _cue(sentence)
            if twin is not None and _restates(readings[twin], new, sentence):
                found[twin] = at
            elif cue or new.kinds & _EXCLUSIVE:
                candidates = {old: readings[old] for old in index.since(at - _LOOK_BACK, keys) if old not in found}
                best = _likeliest(candidates, new, cue)
                if best is not None:
                    found[best] = at
        last_with_wording[wording] = at
        index.add(at, keys)
    return found


def rivals(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of an earlier and a later text that give different values for similar things.

    The later one corrects the other or is a second case. Either way, one misleads without the other. No text is
    in two pairs, so a crowd of routine requests cannot ride on one rule that resembles them.
    """
    unpaired = [(at, reading) for at, reading in enumerate(_readings(texts)) if reading.values]
    pairs = []
    while unpaired:
        second, new = unpaired.pop()
        rival = _rival_of(new, unpaired)
        if rival is not None:
            first, _ = unpaired.pop(rival)
            pairs.append((first, second))
    return pairs


def _rival_of(new: _Reading, earlier: Sequence[tuple[int, _Reading]]) -> int | None:
    """The position of the latest of those that share most of its topic, and differ from it in a value."""
    kinds = new.kinds - _NO_CLASH
    if not kinds:
        return None
    best = None
    most_shared = 0
    for position in reversed(range(max(0, len(earlier) - _LOOK_BACK), len(earlier))):
        old = earlier[position][1]
        if kinds.isdisjoint(old.kinds):
            continue
        shared = len(old.topic & new.topic)
        is_similar = shared > most_shared and 2 * shared >= min(len(old.topic), len(new.topic))
        if is_similar and _clashes(old, new) - _NO_CLASH:
            best, most_shared = position, shared
    return best


def _keys(reading: _Reading) -> set[str]:
    """A sentence can replace only one that shares a word of its topic, or a kind of value that implies a topic."""
    kinds = {f"kind {kind}" for kind in reading.kinds if kind in _EXCLUSIVE or kind.startswith("under ")}
    return kinds | reading.topic


def _cue(sentence: str) -> _Cue:
    plain = sentence.replace("instead of", "") if _GERUND.search(sentence) else sentence
    if _CHANGES.search(plain):
        if _LIFTS.search(sentence):
            return "lifts"
        return "moves" if _MOVES.search(sentence) else "sure"
    if _HINTS.search(sentence) and not _ADDS.search(sentence) and not _REPORTS.search(sentence):
        return "hint"
    return ""


def _readings(sentences: Sequence[str]) -> list[_Reading]:
    known = {sentence: _read(sentence) for sentence in set(sentences)}
    return [known[sentence] for sentence in sentences]


def _read(sentence: str) -> _Reading:
    sentence = sentence[:_LONGEST]
    frame = _VALUES.sub("#", sentence).lower().strip()
    topic = terms(_WISH.sub(" ", _CHANGES.sub(" ", frame)).replace("-", " ")) - {"never", "always", "don", "must"}
    values = set(values_in(sentence))
    if _WISH.search(sentence):
        values.add(("wish", frame))
    for branch in filter(None, [_BRANCH.fullmatch(value) for _, value in values]):
        values.add((f"under {branch[1]}", branch[0]))
    words = re.findall(r"\w+|\S", re.sub(r"['’]s\b", "", frame))
    return _Reading(
        topic=frozenset(map(_stem, topic)),
        values=frozenset(values),
        kinds=frozenset(kind for kind, _ in values),
        frame=frame,
        words=tuple(map(_stem, words)),
        scope=frozenset(map(_stem, _SCOPE.findall(frame))),
    )


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)


def _clashes(old: _Reading, new: _Reading) -> set[str]:
    """The kinds of value in which the two differ."""
    if old.kinds.isdisjoint(new.kinds):
        return set()
    return {kind for kind, _ in old.values - new.values} & {kind for kind, _ in new.values - old.values}


def _restates(old: _Reading, new: _Reading, sentence: str) -> bool:
    """Whether, of two sentences in the same words, the second gives the same thing another value.

    If two values differ, one of them names the thing, as in "the Q1 budget is $400" and "the Q2 budget is $900".
    So does one that is not the value given, as in "OPS-1 is due Friday" and "OPS-2 is due Friday".
    """
    changed = [value for kind, value in new.values - old.values if kind != "wish"]
    if len(set(changed)) != 1 or not new.topic or not _clashes(old, new):
        return False
    frame = _VALUES.sub(lambda value: "#" if value[0] in changed else "_", sentence).lower()
    assigns = _ASSIGNS.search(frame) or (_clashes(old, new) & _AMOUNTS and _BOUNDS.search(frame))
    same_way = _FROM.findall(old.frame) == _FROM.findall(new.frame)
    return bool(assigns) and same_way and not _stands(old, new, "")


def _stands(old: _Reading, new: _Reading, cue: _Cue) -> bool:
    """A prohibition stands until it is plainly lifted, its limit is changed, or the value that it guards is gone."""
    if cue == "lifts" or (cue == "moves" and old.values - new.values and not _clashes(old, new)):
        return False  # With another value of that kind, it may be another thing that moved.
    return bool(_FORBIDS.search(old.frame)) and not _clashes(old, new) & {"money", "date", "time"}


def _contrasts(old: _Reading, new: _Reading) -> bool:
    """Whether they tell two things apart: "the hotel budget" and "the food budget", or "for hotels" and "for food"."""

    def qualified(one: _Reading, other: _Reading) -> set[str]:
        own = one.topic - other.topic
        words = (word for word in one.words if word not in _FILLER)
        return {word for before, word in pairwise(words) if before in own and word in one.topic}

    apart = old.scope.difference(new.words) and new.scope.difference(old.words)
    return bool(apart or qualified(old, new) & qualified(new, old))


def _likeliest(candidates: dict[int, _Reading], new: _Reading, cue: _Cue) -> int | None:
    """The position of the sentence that `new` most likely replaces, if any. Of equals it is the latest."""
    scores = [(_likeness(old, new, cue), position) for position, old in candidates.items()]
    for score, position in sorted(scores, reverse=True):
        if score and not _is_spared(candidates[position], new, cue):
            return position
    return None


def _is_spared(old: _Reading, new: _Reading, cue: _Cue) -> bool:
    """Whether `old` still holds, however alike the two are. This costs most, so it is asked last."""
    if old == new or _stands(old, new, cue):
        return True
    if cue in _UNSURE and _INSISTS.search(old.frame) and not _INSISTS.search(new.frame):
        return True
    return "wish" not in _clashes(old, new) and _contrasts(old, new)


def _likeness(old: _Reading, new: _Reading, cue: _Cue) -> float:
    """Above zero if `new` is about the same thing as `old` and says something else of it."""
    is_sure = cue not in _UNSURE
    shared = len(old.topic & new.topic)
    fewer = min(len(old.topic), len(new.topic)) or 1
    more = max(len(old.topic), len(new.topic)) or 1
    of_shorter, of_longer = shared / fewer, shared / more
    clashes = _clashes(old, new)
    common_values = old.values & new.values
    names_the_same = bool(common_values) and any(kind != "number" for kind, _ in common_values)
    if clashes & _EXCLUSIVE:  # One that names its own place, as in "spaces in YAML", may be an exception.
        is_general = not old.scope and not new.scope
        is_alike = (is_sure and (shared > 0 or fewer == 1)) or (shared > 0 and is_general)
    elif not cue:
        is_alike = False
    elif clashes - _NO_CLASH:
        is_other_branch = is_sure and any(kind.startswith("under ") for kind in clashes)
        is_alike = is_other_branch or (of_longer >= 0.15 and (is_sure or len(old.values) <= 3))
    elif clashes:
        is_alike = of_shorter >= 0.5 and of_longer >= 0.25
    else:
        is_alike = is_sure and of_longer >= 0.3 and (names_the_same or (shared >= 2 and of_shorter >= 0.6))
    if not is_alike:
        return 0
    score = of_shorter + of_longer
    if clashes:
        score += 1
    if names_the_same:
        score += 1
    return score
