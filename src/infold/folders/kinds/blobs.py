"""The folder for text that no model can read: base64, hex, minified code and binary. It is described instead."""

import re
from base64 import b64decode
from collections.abc import Iterator

from infold import markers
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined, Section, View

_LARGE = 3000  # Keys, tokens and certificates are shorter, and an agent may need to copy those.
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
    found = len(text) >= _LARGE and _ENCODED.search(text, 0)
    return _encoding(found[0]) if found and len(text) - len(found[0]) < 100 else ""


def _encoding(data: str) -> str:
    sample = "".join(data[:2000].split())
    if re.fullmatch(r"[0-9a-f]*|[0-9A-F]*", sample) and len(set(sample)) > 10 and "\n" not in data:
        return f"{len(data)} characters of hex"
    # Lists of paths, hashes or DNA use the same characters, but are not this mixed, or their lines are not this even.
    mixed = min(sum(map(str.isupper, sample)), sum(map(str.islower, sample))) > len(sample) / 8
    start = b64decode(sample[:16].replace("-", "+").replace("_", "/"))
    kind = next((f" of {kind}" for magic, kind in _MAGIC.items() if start.startswith(magic)), "")
    even = len(set(map(len, data.split("\n")[:-1]))) <= 1
    return f"{len(data)} characters of base64{kind}" if even and (mixed or kind) else ""


def _is_minified(line: str) -> bool:
    if len(line) < _LARGE:
        return False
    sample = line[len(line) // 2 - 1500 :][:3000]
    if sample.count(" ") > 200 or sample.count("\\n") > 5 or "\x1b" in sample or sample.count("<") > 60:
        return False
    return sample.count(";") >= 5 and sample.count("{") >= 5 and sum(map(sample.count, ";{}()=")) > 180


class BlobFolder:
    name = "blob"

    def fold(self, section: Section) -> Iterator[View]:
        text = section.text
        if not section.may_omit or len(text) < _LARGE * section.hint.detail:
            raise Declined("too small, or may not be omitted")
        sample = text[:: len(text) // 1000 + 1]
        if len(_BINARY.findall(sample)) > len(sample) / 10:
            yield _binary(section)
            return
        lines = selection.split(text)
        if max(map(len, lines)) < _LARGE and sample.count(" ") > len(sample) / 20:
            raise Declined("no long unbroken text")
        shown = [_minified(line, at, section) if _is_minified(line) else line for at, line in enumerate(lines)]
        view = _without_encoded(selection.join(shown, text), section)
        if len(view) > len(text) * 0.8:
            raise Declined("little or no encoded or minified text")
        yield View(view, "rendering")


def _without_encoded(text: str, section: Section) -> str:
    parts = []
    position, line = 0, section.first_line
    for found in _ENCODED.finditer(text):
        data = found[0].rstrip("\r\n")
        if what := _encoding(data):
            line += text.count("\n", position, found.start())
            parts += [text[position : found.start()], markers.gap(section.id, line, line + data.count("\n"), what)]
            position, line = found.start() + len(data), line + data.count("\n")
    return "".join(parts) + text[position:]


def _minified(line: str, at: int, section: Section) -> str:
    """Its start, which holds any file name or licence, and the code around what the call searched for."""
    lower = line.lower()
    terms = sorted(signals.terms(" ".join(section.context.call.strings())))[:50]
    hits = sorted(lower.find(term) for term in terms if 0 < lower.count(term) <= 20)[:4]
    excerpts = "".join(f" … {line[max(hit - 100, 0) : hit + 200]}" for hit in hits if hit > 200)
    number = section.first_line + at
    return f"{line[:200]}{excerpts} {markers.gap(section.id, number, number, f'all {len(line)} characters, minified')}"


def _binary(section: Section) -> View:
    """Like `strings`: an error printed before or after the data is still seen."""
    text = section.text
    readable = list(dict.fromkeys(run.strip()[:200] for run in _WORDS.findall(text)))
    kept = dict.fromkeys([*readable[:8], *[run for run in readable if signals.is_error(run)][:20], *readable[-4:]])
    kind = next(
        (f" ({kind})" for magic, kind in _MAGIC.items() if magic.strip(b"\x89\x7f").decode("latin1") in text[:8]), ""
    )
    what = f"{len(text)} characters of binary data{kind}" + ". Some readable parts follow" * bool(kept)
    last = section.first_line + len(selection.split(text)) - 1
    return View(selection.join([markers.gap(section.id, section.first_line, last, what), *kept], text), "rendering")
