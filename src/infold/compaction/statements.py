"""The user's turns as one text: all of them if they fit, and otherwise the statements that matter most."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from infold import markers
from infold.compaction.conversation import weight
from infold.compaction.revisions import replaced, rivals, values_in
from infold.folders.lines.signals import terms

BETWEEN = "\n--\n"
_SUPERSEDED = "\n[superseded below]"
_PARTLY_SUPERSEDED = "\n[partly superseded below]"
_SENTENCE = re.compile(r"\S.*?(?:(?<!\be\.g)(?<!\bi\.e)(?<!\b\d)[.!?](?=\s)|[。！？]+|$)", re.MULTILINE)
_PER_STATEMENT = 10  # Tokens added to each cost, or a fragment would outrank a whole rule by being short.
_SHORT = 80  # Tokens. A turn or line this short is one thought, and is kept or hidden whole.

# Wording only breaks ties once the user's words overflow. Until then every word is kept, whatever it says.
_BINDS = re.compile(
    r"\b(?:never|always|must|mustn.t|don.?t|do not|cannot|can.t|avoid|stop|unless|at (?:most|least)|stick|remember"
    r"|make sure|ha(?:s|ve) to|needs? to|off.limits|prefer(?:s|red)?|rather|wants?|i(?:.d)? like|i hate|whenever"
    r"|not allowed|forbidden|under no|before (?!th)\w+|every time"
    r"|nie(?:mals)?|immer|nicht|kein\w*|muss|jamais|toujours|pas|nunca|siempre|sempre|não|mai|nooit|aldrig|älä"
    r"|никогда|всегда|не|нельзя|asla|đừng|jangan)\b|(?:^|[.!:;,]\s)\W*(?:no|only|keep|leave)\b"
    r"|不要|不能|不得|禁止|必须|务必|永远|千万|始终|絶対|必ず|ないで|절대|항상|반드시|마세요|أبد|دائم|कभी|हमेशा",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"\b(?:i (?:don.?t|can.?t|never) (?:see|get|know|knew|understand|think)|that can.?t)\b", re.IGNORECASE
)
_PROGRESS = re.compile(
    r"\b(?:next|remain(?:s|ing)|left to|pending|await(?:s|ing)|waiting|blocked|undecided|so far|done|finished"
    r"|deadline|due)\b",
    re.IGNORECASE,
)
# Counts and the names of files and functions are in most talk about code, so they say less than other values.
_COMMON_VALUES = {"a_a": 0.75, "a.a": 0.75, "number": 1.5}
_NAME = re.compile(r"(?<=[a-z] )[A-Z][a-z]")
_LIMITS = re.compile(
    r"\b(?:no|not|nothing|only|without|under|before|until|keep|stay|every|all|still|please)\b", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Choice:
    shown: str
    hidden: list[str]


@dataclass(frozen=True, slots=True)
class _Statement:
    turn: int
    text: str
    worth: float


def turns_in(joined: str, ranked: bool) -> list[str]:
    """The turns again, from what `noted` made of them or, if `ranked`, what `choose` did."""
    turns = joined.split("\n" if ranked and BETWEEN not in joined else BETWEEN)
    return [turn.removesuffix(_SUPERSEDED).removesuffix(_PARTLY_SUPERSEDED) for turn in turns if turn]


def noted(turns: Sequence[str]) -> list[str]:
    """Every turn verbatim, with a note under those that a later turn replaces."""
    stale, _ = _revised(turns, 0)
    shown = list(turns)
    for at, sentences in stale.items():
        is_partly = len(sentences) < len(_SENTENCE.findall(turns[at]))
        shown[at] += _PARTLY_SUPERSEDED if is_partly else _SUPERSEDED
    return shown


def choose(
    turns: Sequence[str], fits: Callable[[Choice], bool], room: int, settled: int = 0, answered: bool = False
) -> Choice:
    """The best statements that fit in about `room` tokens, in the order they were made. Replaced ones never show.

    `fits` has the last word. The first `settled` turns came from an earlier choice. The last turn comes before
    all others, but once it is `answered` only if it takes little of the room.
    """
    statements, stale = _statements(turns, settled, room // (20 if answered else 3))
    latest = {statement.text: at for at, statement in enumerate(statements)}
    costs = {at: weight(statements[at].text + "\n") for at in latest.values()}
    ranks = {at: statements[at].worth / (cost + _PER_STATEMENT) for at, cost in costs.items()}
    for old, new in rivals([statement.text if at in costs else "" for at, statement in enumerate(statements)]):
        ranks[new] = ranks[old] = max(ranks[new], ranks[old])
    taken = []
    for at in sorted(costs, key=lambda at: (-ranks[at], -at)):
        if costs[at] <= room:
            taken.append(at)
            room -= costs[at]

    def without(last: int) -> Choice:
        kept = taken[: len(taken) - last]
        hidden = [statements[at].text for at in sorted(costs.keys() - set(kept))]
        return Choice(_joined([statements[at] for at in sorted(kept)]), [*stale, *hidden])

    if fits(without(0)):
        return without(0)
    fewest_dropped = bisect_left(range(len(taken)), True, key=lambda last: fits(without(last)))
    return without(fewest_dropped)


def _joined(statements: Sequence[_Statement]) -> str:
    turns: dict[int, list[str]] = {}
    for statement in statements:
        turns.setdefault(statement.turn, []).append(statement.text)
    texts = ["\n".join(lines) for lines in turns.values()]
    # Room is short here, and turns of one line each need no rule between them.
    return (BETWEEN if any("\n" in text for text in texts) else "\n").join(texts)


def _revised(turns: Sequence[str], settled: int) -> tuple[dict[int, list[str]], set[int]]:
    """The replaced sentences of each turn, and the turns that replace some."""
    sentences = [(at, sentence) for at, turn in enumerate(turns) for sentence in _SENTENCE.findall(turn)]
    # A long turn is a report or a template, full of "instead". What a settled turn replaced is gone, and the next
    # best match would be wrong.
    may_replace = [at >= settled and weight(turn) <= 2 * _SHORT for at, turn in enumerate(turns)]
    stale: dict[int, list[str]] = {}
    revising = set()
    for old, new in replaced([text for _, text in sentences], [may_replace[at] for at, _ in sentences]).items():
        (old_turn, text), (new_turn, _) = sentences[old], sentences[new]
        if old_turn != new_turn:
            stale.setdefault(old_turn, []).append(text)
            revising.add(new_turn)
    return stale, revising


def _statements(turns: Sequence[str], settled: int, for_request: int) -> tuple[list[_Statement], list[str]]:
    stale, revising = _revised(turns, settled)
    last_said = {sentence: at for at in sorted(revising) for sentence in _SENTENCE.findall(turns[at])}
    statements = []
    for at, turn in enumerate(turns):
        if at in stale:
            said_again = [said for said in dict.fromkeys(_SENTENCE.findall(turn)) if last_said.get(said, at) > at]
            for sentence in (*stale[at], *said_again):
                turn = turn.replace(sentence, "", 1)
        size = weight(turn)
        standing = at / len(turns) / 10  # Of equals, the later one wins.
        if size <= _SHORT:
            standing += 1
        if at == len(turns) - 1 and size <= for_request:
            standing = 1000  # The request that is being worked on.
        statements += [_Statement(at, text, _worth(text, standing, at in revising)) for text in _split(turn.strip())]
    return statements, [f"(superseded) {sentence}" for at in sorted(stale) for sentence in stale[at]]


def _split(turn: str) -> list[str]:
    if weight(turn) <= _SHORT:
        return [turn] if turn else []
    lines = [line for line in turn.split("\n") if line.strip()]
    return [part for line in lines for part in ([line] if weight(line) <= _SHORT else _SENTENCE.findall(line))]


def _worth(text: str, standing: float, revises: bool) -> float:
    if markers.ids_in(text) or len(terms(text)) < 2:
        return standing / 10
    values = [_COMMON_VALUES.get(kind, 2) for kind, _ in values_in(text)]
    if _NAME.search(text):
        values.append(1)
    signs = sum(sorted(values)[-2:])
    binds = bool(_BINDS.search(_REMARK.sub("", text)))
    if binds:
        signs += 2
    if _PROGRESS.search(text):
        signs += 1.5
    if _LIMITS.search(text):
        signs += 0.5
    if revises:
        signs = max(signs, 2)
    # One plain sign counts for most. Beyond it, a rule goes before a request that only names a value.
    worth = 0.5 + min(signs, 2) + signs / 8
    if binds:
        worth += 0.25
    if text.rstrip().endswith(("?", "？")):
        worth /= 2
    return worth * (1 + standing)
