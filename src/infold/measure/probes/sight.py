"""Whether a text shows a target, verbatim or through a change of format.

It knows layouts, not any one tool's spelling of them: a table under its header, names under their folder, and lines
under a heading that holds what they share. It never runs a folder's own decoder, which would share its mistakes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from infold.measure.probes import targets
from infold.measure.probes.targets import ARTIFACTS, NUMBER, NUMERICS, Target

_WORD = re.compile(r"[^\W_]+")
_PIECE = re.compile(r"[^\W\d_]+|\d+")
_NUMBER = re.compile(rf"(?<![\w.]){NUMBER}")
_LOOSE_PAIR = re.compile(rf"""(?<![\w.-])([^\W\d][\w.-]*+)["']?(?:[ \t]*+[:=]|[ \t])[ \t]*+["'$]?({NUMBER})""")
_KEY = re.compile(r"[^\W\d][\w-]*+")
_NAME = re.compile(r"[\w.@+~/\\-]++")
_BRANCHES = " \t│├└─|`*#-"
_FOLDER = re.compile(r"(?:[A-Za-z]:)?[\w.@+~/\\-]*?[/\\](?=$|[\s:{(])")
_ROOT = re.compile(r"(?<![\w.@+~/\\:-])((?:[A-Za-z]:)?[\w.@+~/\\-]++)(?<=[/\\])[\]):]?\s*$")
_CELL_PARTS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]|[,\t|]')
_NAME_GOES_ON = re.compile(r"[\w-]|\.\w")
_URL_GOES_ON = re.compile(r"[\w-]|[./]\w")
_OPENS_WITH_A_NUMBER = re.compile(r'\s*"?-?\d')
_HEADINGS_TRIED = 200
_KEYS_IN_A_CELL = 4
_EARLIER_KEYS = 20


def unseen(wanted: Iterable[Target], sights: Sequence["Sight"]) -> list[Target]:
    """The targets that none of the texts shows. A text is read only if it has each run of letters or digits in one."""
    anywhere: set[str] = set().union(*(sight.pieces for sight in sights))
    absent = []
    for target in wanted:
        pieces = set(_PIECE.findall(f"{_last_key(target.key)} {target.text}"))
        worth_reading = (sight for sight in sights if pieces <= sight.pieces)
        is_shown = pieces <= anywhere and any(sight.shows(target) for sight in worth_reading)
        if not is_shown:
            absent.append(target)
    return absent


class Sight:
    """One text that the model can see. Each index is built when it is first needed."""

    def __init__(self, text: str) -> None:
        self._given = text

    def shows(self, target: Target) -> bool:
        if target.dimension == NUMERICS:
            return target in self._verbatim or self._shows_number(target)
        if target.dimension == ARTIFACTS:
            return target in self._verbatim or _bare(target.text) in self._paths or self._holds(target.text)
        words = _WORD.findall(target.text)
        if not words:
            return target.text in self._text
        if not self._vocabulary.issuperset(words):
            return False
        run = _spaced(words)
        return run in self._words or run in self._hits or self._parted(words)

    @cached_property
    def pieces(self) -> set[str]:
        return set(_PIECE.findall(self._text))

    @cached_property
    def _text(self) -> str:
        """Both as written and unescaped, since one cannot tell which of the two the original had."""
        return "\n\n".join(targets.readings(targets.displayed(self._given)))

    @cached_property
    def _verbatim(self) -> set[Target]:
        return {*targets.numerics(self._text), *targets.artifacts(self._text)}

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [_WORD.findall(line) for line in self._text.split("\n")]

    @cached_property
    def _words(self) -> str:
        return "\n".join(map(_spaced, self._rows))

    @cached_property
    def _vocabulary(self) -> set[str]:
        return {word for row in self._rows for word in row}

    def _holds(self, artifact: str) -> bool:
        """It may be a part of a longer path, but not the start of a longer name or URL."""
        goes_on = _URL_GOES_ON if "://" in artifact else _NAME_GOES_ON
        at = self._text.find(artifact)
        while at >= 0:
            starts_in_a_word = self._text[at - 1 : at].isalnum() and artifact[0].isalnum()
            if not starts_in_a_word and not goes_on.match(self._text, at + len(artifact)):
                return True
            at = self._text.find(artifact, at + 1)
        return False

    def _shows_number(self, target: Target) -> bool:
        """A key may gain or lose the keys above it, but `web.port` is not `db.port`."""
        pair = _last_key(target.key), target.text
        has_its_key = any(_end_alike(target.key, key) for key in self._keys.get(pair, ()))
        return has_its_key or pair in self._in_columns

    @cached_property
    def _keys(self) -> dict[tuple[str, str], set[str]]:
        """The whole keys that stand beside each number, by their last part and that number."""
        loose, exact = defaultdict(set), defaultdict(set)
        for key, number in _LOOSE_PAIR.findall(self._text):
            loose[_last_key(key), number].add(key)
        for target in targets.numerics(self._text):
            exact[_last_key(target.key), target.text].add(target.key)
        # A loose reading sees only the last word of a quoted key.
        return loose | {pair: keys for pair, keys in exact.items() if all(" " in key for key in keys)}

    @cached_property
    def _in_columns(self) -> set[tuple[str, str]]:
        """Each number with the key at the top of its column."""
        return {pair for delimiter in ",\t|" for pair in _columns(self._text.split("\n"), delimiter)}

    @cached_property
    def _regrouped(self) -> list[tuple[list[str], str]]:
        return list(_regrouped(self._text.split("\n")))

    @cached_property
    def _paths(self) -> set[str]:
        joined = " ".join(path for paths, _ in self._regrouped for path in paths)
        return {_bare(target.text) for target in targets.artifacts(joined)}

    @cached_property
    def _hits(self) -> str:
        return "\n".join(_spaced(_WORD.findall(hit)) for _, hit in self._regrouped if hit)

    def _parted(self, words: list[str]) -> bool:
        """Whether one line holds the rest of the words, in order, that a heading above it leaves out."""
        wanted = set(words)
        for at, row in enumerate(self._rows):
            if row and wanted.issuperset(row) and _in_order(row, words):
                rest = wanted.difference(row)
                above = self._rows[max(0, at - _HEADINGS_TRIED) : at]
                # A heading has nothing of its own but a count or so. Another log line has its own time and values.
                if any(rest <= set(heading) and not _is_sibling(heading, words) for heading in above):
                    return True
        return False


def _regrouped(lines: list[str]) -> Iterator[tuple[list[str], str]]:
    """For each line: its names joined to the folder that they are listed under, and the line after its file's path."""
    root = file = ""
    folders: list[tuple[int, str]] = []
    for line in lines:
        depth = len(line) - len(line.lstrip(_BRANCHES))
        if heading := _FOLDER.match(line, depth):
            folders = [folder for folder in folders if folder[0] < depth]
            folders.append((depth, (folders[-1][1] if folders else "") + heading[0].removeprefix("./")))
            line = line[heading.end() :]
        elif announced := _ROOT.search(line[-300:]):  # A line that ends by naming the folder of all that follows.
            root, folders = announced[1], []
            continue
        elif len(folders) > 1:
            folders = [folder for folder in folders if folder[0] < depth] or folders[:1]
        folder = folders[-1][1] if folders else ""
        names = [*_NAME.findall(line), ""] if root or folder else []
        paths = [(start + name).rstrip("/\\") for start in {root + folder, folder} for name in names]
        name = line.strip().rstrip(":")
        if _NAME.fullmatch(name) and "." in name:
            file = root + folder + name
        yield paths, f"{file} {line}" if file else ""


def _spaced(words: list[str]) -> str:
    """With a space at each end too, so that a search finds only whole words."""
    return f" {' '.join(words)} "


def _end_alike(key: str, other: str) -> bool:
    """Whether the shorter of two dotted keys is the end of the longer."""
    ends = zip(reversed(_KEY.findall(key)), reversed(_KEY.findall(other)), strict=False)
    return all(ours == theirs for ours, theirs in ends)


def _bare(path: str) -> str:
    return path.removeprefix("./")


def _in_order(some: list[str], words: list[str]) -> bool:
    left = iter(words)
    return all(word in left for word in some)


def _is_sibling(row: list[str], words: list[str]) -> bool:
    return len(row) == len(words) and row != words


def _last_key(key: str) -> str:
    """A nested key may be shown with the keys above it, as in `usage.tokens`."""
    return "".join(_KEY.findall(key)[-1:])


def _columns(lines: list[str], delimiter: str) -> Iterator[tuple[str, str]]:
    """A header is a line of names with no number among them. It governs the later lines with as many cells."""
    headers: dict[int, list[list[str]]] = {}  # The keys of each column, by the number of columns.
    for line in lines:
        if delimiter not in line:
            continue
        cells = _cells(line, delimiter)
        if inner := re.search(r"\{([^{}]++)\}:?\s*$", line):  # As in `items[12]{id:int,name:string}`.
            names = inner[1].split(delimiter)
            if all(re.fullmatch(r"[^\W\d][^\"]*", name) for name in names):
                headers[len(names)] = [_KEY.findall(name) for name in names]
        header = headers.get(len(cells))
        if header is None:
            headers[len(cells)] = [_KEY.findall(cell)[-_KEYS_IN_A_CELL:] for cell in cells]
        elif any(_OPENS_WITH_A_NUMBER.match(cell) for cell in cells):
            yield from _numbers_under(header, cells)
        elif all(_KEY.search(cell) for cell in cells):
            # This may be a new header or only a row of words, so the earlier keys are kept too.
            for keys, cell in zip(header, cells, strict=True):
                keys[:] = [*keys[-_EARLIER_KEYS:], *_KEY.findall(cell)[-_KEYS_IN_A_CELL:]]


def _numbers_under(header: list[list[str]], cells: list[str]) -> Iterator[tuple[str, str]]:
    for keys, cell in zip(header, cells, strict=True):
        if number := _NUMBER.match(cell.strip(' "[$')):
            yield from ((key, number[0]) for key in keys)


def _cells(line: str, delimiter: str) -> list[str]:
    """Splits outside quotes and brackets. A line that is one whole list is split inside it."""
    line = line.strip(" ")
    if line.startswith("[") and line.rstrip(",").endswith("]") and delimiter == ",":
        line = line.rstrip(",")[1:-1]
    if delimiter == "\t":
        return line.split(delimiter)
    cells, start, depth = [], 0, 0
    for part in _CELL_PARTS.finditer(line):
        if part[0] in ("[", "{"):
            depth += 1
        elif part[0] in ("]", "}"):
            depth = max(0, depth - 1)
        elif part[0] == delimiter and not depth:
            cells.append(line[start : part.start()])
            start = part.end()
    return [*cells, line[start:]]
