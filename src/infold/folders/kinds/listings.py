"""What `ls` prints: long rows, `-R` with a heading for each folder, or bare names."""

import re
from collections import Counter
from collections.abc import Iterator

from infold.folders.kinds import paths
from infold.folders.kinds.paths import Listed
from infold.folders.layouts import Entry, Layout, whole_line
from infold.folders.lines import signals, starts
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_LONG = re.compile(
    r"\ufeff?(?P<mode>[-dlbcps][-rwxsStT]{9})[@+.]? ++\d++ ++(?P<owner>\S++ ++(?:\S++ ++)??)"
    r"(?P<size>\d[\d.,]*+[BKMGTP]?) ++"
    r"(?:\d{4}-\d\d-\d\d [\d:.]++(?: [-+]\d{4})?|\S++ ++\S++ ++[\d:]{4,8}) (?P<name>.+?)\r?"
)
_HEADING = re.compile(r"\ufeff?((?:[A-Za-z]:)?[^\s:][^:]{0,500}+):\r?")
_TOTAL = re.compile(r"\w{3,12} [\d.,]++[BKMGTP]?\r?")
_NAME = re.compile(r"\ufeff?[\w.@+~#-]{1,255}+[/*@]?\r?")
_LISTS = re.compile(r"(?:^|[\s;&|\"'])(?:ls|dir)(?:$|\s)")
_FEW_ROWS = 120  # Up to here, modes, owners and dates are all shown.
_MARKS = {"d": "/", "l": "@"}
_RARE = 3  # Rows with one mode and owner.
_MOST_RARE_ROWS = 60
_ENDS = 5  # Rows at each end of one folder's listing, which may be sorted by time or size.


class ListingFolder:
    name = "listing"

    def fold(self, section: Section) -> Iterator[Layout]:
        sample = signals.sample(section.text)
        if sum(bool(_LONG.fullmatch(line)) for line in sample) > len(sample) * 0.4:
            return _fold_long_rows(section)
        if _are_names(sample, section):
            return _fold_names(section)
        raise Declined("not the rows or names that ls prints")


def _are_names(sample: tuple[str, ...], section: Section) -> bool:
    names = [line for line in sample if _NAME.fullmatch(line)]
    headings = sum(line.rstrip().endswith(":") and "/" in line and " " not in line for line in sample)
    if len(names) + headings <= len(sample) * 0.8:
        return False
    with_extension = sum(bool(re.search(r"\.[a-z]\w{0,4}\r?$", name)) for name in names)
    return headings > 0 or with_extension > len(names) / 2 or any(map(_LISTS.search, section.context.call.strings()))


def _fold_names(section: Section) -> Iterator[Layout]:
    if not section.may_omit:
        return
    lines = lines_of(section)
    listed, others = [], []
    folder = ""
    heading: tuple[int, ...] = ()
    for index, line in enumerate(lines):
        if _NAME.fullmatch(line):
            listed.append(Listed(folder, line.strip("\ufeff\r"), (*heading, index)))
        elif _HEADING.fullmatch(line):
            folder, heading = _folder(line), (index,)
        elif line.strip():
            others.append(whole_line(lines, index))
    if paths.size_of_names(listed) > 2 * paths.ALWAYS_SHOWN * section.hint.detail:
        yield paths.overview(section, listed, others)


def _fold_long_rows(section: Section) -> Iterator[Layout]:
    lines = lines_of(section)
    if section.may_omit:
        listed, others = _long_rows(lines)
        if len(listed) > _FEW_ROWS * section.hint.detail:
            yield paths.overview(section, listed, others, ", without modes, owners, dates or the targets of links (@)")
    if shortened := starts.shorten(section, lines):
        yield shortened


def _long_rows(lines: list[str]) -> tuple[list[Listed], list[Entry]]:
    """What is listed, and the lines to show whole: messages, rows with a rare mode or owner, and the ends of a sort."""
    access: dict[Listed, str] = {}
    whole: dict[int, Entry] = {}
    folder = ""
    heading: tuple[int, ...] = ()
    for index, line in enumerate(lines):
        if row := _LONG.fullmatch(line[:1000]):
            if row["name"] not in (".", ".."):
                access[_listed(row, folder, (*heading, index))] = " ".join([row["mode"], *row["owner"].split()])
        elif _HEADING.fullmatch(line):
            folder, heading = _folder(line), (index,)
        elif line.strip() and not _TOTAL.fullmatch(line):
            whole[index] = whole_line(lines, index)

    listed = list(access)
    counts = Counter(access.values())
    notable = [item for item in listed if counts[access[item]] <= _RARE][:_MOST_RARE_ROWS]
    if not folder:
        notable += listed[:_ENDS] + listed[-_ENDS:]
    for item in notable:
        index = item.sources[-1]
        if item.folder:
            whole[index] = Entry((lines[index].rstrip(), item.folder[:-1]), item.sources, "{} [in {}/]")
        else:
            whole[index] = whole_line(lines, index)
    return listed, [whole[index] for index in sorted(whole)]


def _listed(row: re.Match[str], folder: str, sources: tuple[int, ...]) -> Listed:
    kind = row["mode"][0]
    mark = _MARKS.get(kind, "")
    name = row["name"].partition(" -> ")[0].removesuffix(mark)
    return Listed(folder, name, sources, row["size"] if kind == "-" else "", mark)


def _folder(heading: str) -> str:
    return heading.strip("\ufeff\r").removesuffix(":").rstrip("/") + "/"
