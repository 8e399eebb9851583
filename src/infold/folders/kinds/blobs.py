"""The folder for text that no model can read: base64, hex, minified code and binary. It is described instead."""

import re
from base64 import b64decode
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from infold.folders.layouts import Cut, Gap, Layout, Rewriting, Selection
from infold.folders.lines import signals
from infold.folders.lines.splitting import join, split
from infold.folders.protocol import Declined, Section

_LARGE = 3000  # Keys, tokens and certificates are shorter, and an agent may need to copy those.
_MINIFIED_START = 200  # Characters.
_ALPHABET = r"[A-Za-z0-9+/_-]"
_ENCODED = re.compile(
    rf"(?<!{_ALPHABET})(?:{_ALPHABET}{{{_LARGE},}}+|(?:{_ALPHABET}{{60,128}}+\r?\n){{40,}}+(?:{_ALPHABET}*+(?==))?)=*+"
)
_BINARY = re.compile("[\0-\x07\x0e-\x1a\x1c-\x1f\ufffd]")
_WORDS = re.compile(r"[ -~]{24,}")
_MAGIC = {
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"GIF8": "a GIF image",
    b"%PDF": "a PDF",
    b"PK\3\4": "a ZIP archive",
    b"\x1f\x8b": "gzip data",
    b"\x7fELF": "an ELF program",
    b"wOF": "a font",
    b'{"': "JSON",
}


def describe(text: str) -> str:
    """What a string is, if all of it is encoded data; else nothing."""
    found = _ENCODED.search(text) if len(text) >= _LARGE else None
    if found is None or len(text) - len(found[0]) >= 100:
        return ""
    return _encoding(found[0])


def _encoding(data: str) -> str:
    sample = "".join(data[:2000].split())
    if re.fullmatch(r"[0-9a-f]*|[0-9A-F]*", sample) and len(set(sample)) > 10 and "\n" not in data:
        return f"{len(data)} characters of hex"
    start = b64decode(sample[:16].replace("-", "+").replace("_", "/"))
    kind = next((f" of {kind}" for magic, kind in _MAGIC.items() if start.startswith(magic)), "")
    # Lists of paths, hashes or DNA use the same characters, but are not this mixed, or their lines are not this even.
    is_mixed = min(sum(map(str.isupper, sample)), sum(map(str.islower, sample))) > len(sample) / 8
    is_even = len(set(map(len, data.split("\n")[:-1]))) <= 1
    if is_even and (is_mixed or kind):
        return f"{len(data)} characters of base64{kind}"
    return ""


def _is_minified(line: str) -> bool:
    if len(line) < _LARGE:
        return False
    sample = line[len(line) // 2 - 1500 :][:3000]
    if sample.count(" ") > 200 or sample.count("\\n") > 5 or "\x1b" in sample or sample.count("<") > 60:
        return False
    return sample.count(";") >= 5 and sample.count("{") >= 5 and sum(map(sample.count, ";{}()=")) > 180


class BlobFolder:
    name = "blob"

    def fold(self, section: Section) -> Iterator[Layout]:
        text = section.text
        if not section.may_omit or len(text) < _LARGE * section.hint.detail:
            raise Declined("too small, or may not be omitted")
        sample = text[:: len(text) // 1000 + 1]
        if len(_BINARY.findall(sample)) > len(sample) / 10:
            yield _binary(text)
            return
        lines = split(text)
        if max(map(len, lines)) < _LARGE and sample.count(" ") > len(sample) / 20:
            raise Declined("no long unbroken text")

        gaps, cuts = _encoded(text, lines)
        for index, line in enumerate(lines):
            if _is_minified(line):
                cuts[index] = _minified(line, section)
        left_out = sum(len(line) for gap in gaps for line in lines[gap.start : gap.stop])
        left_out += sum(cut.stop - cut.start for each in cuts.values() for cut in each)
        if left_out < len(text) * 0.2:
            raise Declined("little or no encoded or minified text")
        yield Selection(gaps, cuts)


def _encoded(text: str, lines: list[str]) -> tuple[list[Gap], dict[int, list[Cut]]]:
    """Encoded data that fills whole lines is a gap. Data inside a line is a cut."""
    line_starts = [0, *accumulate(len(line) + 1 for line in lines)]
    gaps = []
    cuts: dict[int, list[Cut]] = defaultdict(list)
    for found in _ENCODED.finditer(text):
        data = found[0].rstrip("\r\n")
        holds = _encoding(data)
        if not holds:
            continue
        first = bisect(line_starts, found.start()) - 1
        last = first + data.count("\n")
        start = found.start() - line_starts[first]
        stop = found.start() + len(data) - line_starts[last]
        shares_first_line = start > 0
        shares_last_line = stop < len(lines[last].rstrip("\r"))
        if first == last and (shares_first_line or shares_last_line):
            cuts[first].append(Cut(start, stop, holds))
            continue
        if shares_first_line:
            first += 1
        if shares_last_line:
            last -= 1
        gaps.append(Gap(first, last + 1, holds))
    return gaps, cuts


def _minified(line: str, section: Section) -> list[Cut]:
    """Leaves its start, which holds any file name or licence, and the code around what the call searched for."""
    lower = line.lower()
    terms = sorted(signals.terms(" ".join(section.context.call.strings())))[:50]
    hits = sorted(lower.find(term) for term in terms if 0 < lower.count(term) <= 20)[:4]
    cuts = []
    position = _MINIFIED_START
    for hit in hits:
        if hit - 100 > position:
            cuts.append(Cut(position, hit - 100))
        if hit > _MINIFIED_START:
            position = min(hit + 200, len(line))
    return [*cuts, Cut(position, len(line), f"all {len(line)} characters, minified")]


def _binary(text: str) -> Rewriting:
    """Like `strings`: an error printed before or after the data is still seen."""
    readable = list(dict.fromkeys(run.strip()[:200] for run in _WORDS.findall(text)))
    errors = [run for run in readable if signals.is_error(run)]
    shown = list(dict.fromkeys([*readable[:8], *errors[:20], *readable[-4:]]))
    heading = f"{len(text)} characters of binary data"
    for magic, kind in _MAGIC.items():
        if magic.strip(b"\x89\x7f").decode("latin1") in text[:8]:
            heading += f" ({kind})"
            break
    if shown:
        heading += ". Some readable parts follow"
    return Rewriting(heading, join(shown, text), "rendering", lambda view: all(row in text for row in split(view)[1:]))
