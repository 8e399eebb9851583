"""What `ls` prints: long rows, `-R` with a heading for each folder, or bare names."""

import re
from collections import Counter
from collections.abc import Iterator

from infold.folders.kinds import paths
from infold.folders.kinds.paths import Entry
from infold.folders.lines import runs, selection, signals
from infold.folders.protocol import Declined, Section, View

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


class ListingFolder:
    name = "listing"

    def fold(self, section: Section) -> Iterator[View]:
        is_long = _is_long(section)
        lines = selection.lines_of(section)
        if section.may_omit:
            entries, others = _long_rows(lines) if is_long else _names(lines)
            size = sum(len(entry.name) + 1 for entry in entries)
            if is_long and len(entries) > _FEW_ROWS * section.hint.detail:
                yield paths.overview(section, entries, others, ", without modes, owners and dates")
            elif size > 2 * paths.ALWAYS_SHOWN * section.hint.detail:
                yield paths.overview(section, entries, others)
        if is_long and (view := runs.shorten(section, lines)):
            yield view


def _is_long(section: Section) -> bool:
    sample = signals.sample(section.text)
    if sum(bool(_LONG.fullmatch(line)) for line in sample) > len(sample) * 0.4:
        return True
    names = [line for line in sample if _NAME.fullmatch(line)]
    folders = sum(line.rstrip().endswith(":") and "/" in line and " " not in line for line in sample)
    if len(names) + folders > len(sample) * 0.8:
        extensions = sum(bool(re.search(r"\.[a-z]\w{0,4}\r?$", name)) for name in names)
        if folders or extensions > len(names) / 2 or any(map(_LISTS.search, section.context.call.strings())):
            return False
    raise Declined("not the rows or names that ls prints")


def _folder(line: str) -> str:
    heading = _HEADING.fullmatch(line)
    return heading[1].rstrip("/") + "/" if heading else ""


def _names(lines: list[str]) -> tuple[list[Entry], list[str]]:
    entries, others, folder = [], [], ""
    for line in lines:
        if _NAME.fullmatch(line):
            entries.append(Entry(folder, line.strip("\ufeff\r")))
        elif heading := _folder(line):
            folder = heading
        elif line.strip():
            others.append(line)
    return entries, others


def _long_rows(lines: list[str]) -> tuple[list[Entry], list[str]]:
    """The entries, and the lines to show whole: messages, rows with a rare mode or owner, and the ends of a sort."""
    entries, folder = [], ""
    access: dict[int, str] = {}
    whole: dict[int, str] = {}
    folders: dict[int, str] = {}
    for at, line in enumerate(lines):
        if row := _LONG.fullmatch(line[:1000]):
            if row["name"] not in (".", ".."):
                name, is_file = row["name"].partition(" -> ")[0], row["mode"][0] == "-"
                mark = {"d": "/", "l": "@"}.get(row["mode"][0], "")
                entries.append(Entry(folder, name.removesuffix(mark) + mark, row["size"] if is_file else ""))
                access[at], folders[at] = " ".join([row["mode"], *row["owner"].split()]), folder
        elif heading := _folder(line):
            folder = heading
        elif line.strip() and not _TOTAL.fullmatch(line):
            whole[at] = line
    counts, rows = Counter(access.values()), list(access)
    rare = [at for at in rows if counts[access[at]] <= 3]
    for at in (*rare[:60], *(() if folder else (*rows[:5], *rows[-5:]))):
        whole[at] = f"{lines[at].rstrip()} [in {folders[at]}]" if folders[at] else lines[at]
    return entries, [whole[at] for at in sorted(whole)]
