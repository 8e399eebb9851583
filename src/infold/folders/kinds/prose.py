"""The folder for long prose and documentation: every heading, and whole passages. No word is taken from a sentence."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

from infold.calls import reads
from infold.folders.layouts import Layout, Whole
from infold.folders.lines import selection, signals
from infold.folders.lines.splitting import split
from infold.folders.protocol import Declined, Section
from infold.wire.model import Call

# Bytes, which measure Chinese and English alike. Whoever fetched a shorter text means to read, edit or summarise it.
WHOLE_UP_TO = 100_000
ROOM = 24_000  # Bytes shown of a longer one, besides its headings and warnings.
_MIN_SIZE = 1500  # Characters. A shorter text is too little to judge.
_MAX_PASSAGE = 2000
_HEADING = re.compile(r"#{1,6} \S|={1,6} \S|[A-Z][A-Z &/-]{2,60}\r?$|\d{1,2}(?:\.\d{1,2}){1,3}\.? +[^\W\d].{0,70}$")
_UNDERLINE = re.compile(r"([-=~^*])\1{2,}+\s*+$")
_ITEM = re.compile(r" {0,3}(?:[-*+•]|\d{1,3}[.)]) ")
_FENCE = re.compile(r"\s*+(?:```|~~~)")
_WARNING = re.compile(
    r"\W{0,8}(?:warning|caution|danger|important|deprecated|breaking|security|警告|注意|重要|경고|주의)(?![a-z ]{9})",
    re.I,
)
_COMPLAINT = re.compile(r"(?:[\w./-]{1,40}+: |[A-Z]\w{1,20}+ )?(?i:error|fatal): |Traceback \(")  # The printing tool's.
_FETCHING_TOOL = re.compile(r"(?i)fetch|scrape|crawl|issue|pull_?request|merge_?request|docs|wiki|notion|confluence")
_FETCHING_COMMAND = re.compile(
    r"\b(?:gh|glab) (?:issue|pr|mr|release) view\b(?![^\n;&|]*--json)"
    r"|\b(?:gh|glab|jq) [^\n;&]{0,500}?\.(?:body|description)\b"
)
_MARKDOWN_HEADING = re.compile(r"(?:\A|\n\r?\n)#{1,6} \S")
_DATA_OR_MARKUP = re.compile(r"""\ufeff?\s*+(?:\{\s*+"|\[\s*+[{\["]|<(?i:!doctype|html|\?xml))""")
_RUNNING_TEXT = re.compile(r"(?:[^\W\d_]{1,20}+[,;]? ){5}|[\u3040-\u9fff]{6}")


@dataclass(frozen=True, slots=True)
class Passage:
    lines: range
    text: str
    is_heading: bool

    @property
    def size(self) -> int:
        return _size(self.text)


class ProseFolder:
    name = "prose"

    def fold(self, section: Section) -> Iterator[Layout]:
        if len(section.text) < _MIN_SIZE:
            raise Declined("too small")
        lines = split(section.text)
        if not is_prose(lines):
            raise Declined("not running text")
        detail = section.hint.detail
        if section.may_omit and _size(section.text) > WHOLE_UP_TO * detail:
            yield selection.select(section, _kept(lines, ROOM * detail, signals.asked(section.context)), lines=lines)
        yield Whole()


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def is_fetched_document(text: str, call: Call) -> bool:
    """Whether a call fetched a document, such as a pull request's body, that is small enough to stay whole.

    It may quote a log, a table or a diff. Those are part of the document, and an edit of it would lose them if folded.
    """
    if len(text) > WHOLE_UP_TO or _size(text) > WHOLE_UP_TO or _DATA_OR_MARKUP.match(text):
        return False
    command = reads.command_of(call)
    if command is None:
        return bool(_FETCHING_TOOL.search(call.name) and _MARKDOWN_HEADING.search(text))
    return bool(_FETCHING_COMMAND.search(command[:4000]))


def is_prose(lines: list[str]) -> bool:
    """Logs have sentences too, but their lines start alike or with a time, and they have no paragraphs."""
    sample = [line[:400] for line in lines[:: len(lines) // 150 + 1] if line.strip()]
    running = [line for line in sample if _RUNNING_TEXT.search(line)]
    is_manual = sum(line.startswith(("## ", "### ")) and not before for before, line in pairwise(lines)) > 5
    least_share = 0.25 if is_manual else 0.55  # Manuals have code and tables too.
    running_size = sum(map(len, running))
    if running_size <= sum(map(len, sample)) * least_share:
        return False
    has_paragraphs = sum(not line.strip() for line in lines) > len(lines) / 25 or running_size > 200 * len(running)
    stamped = sum(sum(map(str.isdigit, line[:24])) > 3 for line in running)
    openings = {signals.shape(line[:60]) for line in running}
    return has_paragraphs and stamped < len(running) / 4 and len(openings) > len(running) * 0.7


def shorten(text: str, room: float, terms: frozenset[str]) -> str:
    """For text that was itself rendered, whose lines are not the original's."""
    lines = text.split("\n")
    return selection.unnumbered(lines, _kept(lines, room, terms))


def _kept(lines: list[str], room: float, terms: frozenset[str]) -> set[int]:
    passages = list(_passages(lines))
    kept = {0, len(passages) - 1}
    for number, passage in enumerate(passages):
        if passage.is_heading or _WARNING.match(passage.text) or _COMPLAINT.match(passage.text):
            kept.add(number)

    def take(numbers: Iterable[int], allowed: float) -> float:
        """Keeps those of the passages that fit, and returns the room that they took."""
        used = 0
        for number in numbers:
            if number not in kept and used + passages[number].size <= allowed:
                kept.add(number)
                used += passages[number].size
        return used

    # What matches comes first, then the opening. Then each section is read from its start, as far as the room goes.
    left = room - take(_by_relevance(passages, terms), room * 0.7)
    ends = accumulate(passage.size for passage in passages)
    left -= take([number for number, end in enumerate(ends) if end < room / 6], room / 6)
    depths = _depths(passages)
    for number in sorted(range(len(passages)), key=depths.__getitem__):
        if number - 1 in kept:
            left -= take([number], left)
    return {index for number in kept for index in passages[number].lines}


def _depths(passages: list[Passage]) -> list[int]:
    """How many bytes into its section each passage starts."""
    depths = []
    depth = 0
    for passage in passages:
        depths.append(depth)
        depth = 0 if passage.is_heading else depth + passage.size
    return depths


def _passages(lines: list[str]) -> Iterator[Passage]:
    """Headings, paragraphs, list items and code blocks, each with the blank lines after it."""
    start, size, fenced, is_heading = 0, 0, False, False
    for at, line in enumerate(lines):
        if line.strip() and not fenced and not (is_heading and _UNDERLINE.match(line)):
            underlined = at + 1 < len(lines) and len(line) < 100 and bool(_UNDERLINE.match(lines[at + 1]))
            heading = underlined or bool(_HEADING.match(line.lstrip("\ufeff")))
            before = lines[at - 1].rstrip()
            # A code block belongs to the sentence that introduces it.
            parted = not before and not _FENCE.match(line)
            overlong = size > _MAX_PASSAGE and before.endswith((".", "。", "!", "?", "|"))
            if at > start and (heading or is_heading or parted or overlong or _ITEM.match(line)):
                yield Passage(range(start, at), "\n".join(lines[start:at]), is_heading)
                start, size = at, 0
            is_heading = heading
        fenced ^= bool(_FENCE.match(line))
        size += len(line)
    yield Passage(range(start, len(lines)), "\n".join(lines[start:]), is_heading)


def _by_relevance(passages: list[Passage], terms: frozenset[str]) -> list[int]:
    """Passages that hold wanted terms, or stand under a heading that does. Rarer terms count for more."""
    lowered = [passage.text.lower() for passage in passages]
    everything = "\n".join(lowered)
    scores: Counter[int] = Counter()
    for term in sorted(term for term in terms if term in everything)[:200]:
        stem = re.compile(rf"(?<![a-z]){re.escape(term)}" if term.isascii() else re.escape(term))
        hits = [at for at, text in enumerate(lowered) if term in text and stem.search(text)]
        if len(hits) <= max(len(passages) / 5, 1):
            scores.update(dict.fromkeys(hits, round(100 * math.log(len(passages) / max(len(hits), 1)))))
    inherited = 0
    for at, passage in enumerate(passages):
        inherited = scores[at] if passage.is_heading else inherited * 19 // 20
        scores[at] += inherited
    return [at for at, score in scores.most_common() if score]
