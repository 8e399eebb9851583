"""Lists of paths (find, glob, git ls-files, du), grouped by folder. No name is split."""

import heapq
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from infold import markers
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined, Section, View

ALWAYS_SHOWN = 5000  # Characters of names. A listing this small is read to the end.
_SHARE_SHOWN = 0.05  # Of the names beyond that.
_PATH = re.compile(r"(?:(\d[\d.,]{0,15}[BKMGTP]?)\t)?((?:[A-Za-z]:)?[\w./\\~@][^\t\r:\"<>|*?=;{}]{0,1000}+)")
_SAYS = re.compile(r"\[infold \w+: all paths by folder( as name=size)?(?:, under (.*))?\](\r?)")
_GROUP = re.compile(r"([^\t\"]*[/\\]): (.+)")
_NAMES = re.compile(r'(?:"([^"]+)"|([^ =]+))(?:=(\S+))?')
_UNITS = "BKMGTP"


class Entry(NamedTuple):
    folder: str  # With its closing slash.
    name: str
    size: str = ""

    def __str__(self) -> str:
        return (f'"{self.name}"' if " " in self.name else self.name) + (f"={self.size}" if self.size else "")


class PathsFolder:
    name = "paths"

    def fold(self, section: Section) -> Iterator[View]:
        sample = signals.sample(section.text)
        if sum(_entry(line) is not None for line in sample) <= len(sample) * 0.6:
            raise Declined("most lines are not paths")
        lines = selection.lines_of(section)
        parsed = [_entry(line) for line in lines]
        entries = [entry for entry in parsed if entry]
        if len(entries) < 3:
            raise Declined("fewer than three paths")
        if (
            section.may_omit
            and sum(len(entry.name) + 1 for entry in entries) > ALWAYS_SHOWN * 1.5 * section.hint.detail
        ):
            others = [line for line, entry in zip(lines, parsed, strict=True) if not entry and line.strip()]
            yield overview(section, entries, others)
        text = _all(section, lines, parsed)
        yield View(text, "lossless", lambda: decode(text) == section.text)


def common_folder(paths: Sequence[str]) -> str:
    """The folder that holds all the paths, if stating it once is a saving."""
    start = os.path.commonprefix(paths)  # noqa: RUF071
    folder = start[: max(start.rfind("/"), start.rfind("\\")) + 1]
    return folder if len(folder) > 3 and len(folder) * (len(paths) - 1) > 20 else ""


def _entry(line: str) -> Entry | None:
    found = _PATH.fullmatch(line.removesuffix("\r"))
    if not found:
        return None
    path = found[2]
    cut = max(path.rfind("/", 0, -1), path.rfind("\\", 0, -1)) + 1
    if " " in path and (
        " " in path.partition("/")[0].partition("\\")[0] or " /" in path or "/ " in path or "  " in path
    ):
        return None
    return Entry(path[:cut], path[cut:], found[1] or "") if cut and path[:2] != "//" else None


def _all(section: Section, lines: list[str], parsed: list[Entry | None]) -> str:
    entries = [entry for entry in parsed if entry]
    root = common_folder([entry.folder for entry in entries])
    end = "\r" if lines[0].endswith("\r") else ""
    says = "all paths by folder" + " as name=size" * any(entry.size for entry in entries)
    rows = [[markers.marker(section.id, says + (f", under {root}" if root else "")) + end]]
    folder = None
    for line, entry in zip(lines, parsed, strict=True):
        if not entry or line.endswith("\r") != bool(end):
            rows.append([line])
            folder = None
            continue
        if entry.folder != folder:
            folder = entry.folder
            rows.append([f"{folder[len(root) :] or './'}:"])
        rows[-1].append(str(entry))
    return selection.join(map(" ".join, rows), section.text)


def decode(view: str) -> str:
    """The list that a lossless view stands for."""
    first, *rest = selection.split(view)
    says = _SAYS.fullmatch(first)
    if not says:
        return view
    root, lines = says[2] or "", []
    for line in rest:
        if group := _GROUP.fullmatch(line):
            folder = root if root and group[1] == "./" else root + group[1]
            for quoted, bare, size in _NAMES.findall(group[2]):
                lines.append((f"{size}\t" if size else "") + folder + (quoted or bare) + says[3])
        else:
            lines.append(line)
    return selection.join(lines, view)


def magnitude(size: str) -> float:
    """A size such as `512`, `1,5M` or `2.0G` as a number to rank by."""
    unit = _UNITS.find(size[-1:]) if size else -1
    digits = size[:-1].replace(",", ".") if unit >= 0 else size.replace(",", "").replace(".", "")
    return float(digits) * 1024.0 ** max(unit, 0) if re.fullmatch(r"\d+(\.\d+)?", digits) else 0.0


def telling(names: Sequence[str], section: Section) -> list[int]:
    """Indexes of the names that were asked about, or whose extension or pattern is rare."""
    kinds = [name.rpartition(".")[2] if "." in name[1:] else "" for name in names]
    found = signals.matching(names, signals.asked(section.context), 20)
    for keys in (signals.skeletons(kinds), signals.skeletons(names)):
        counts = Counter(keys)
        rare = [index for index, key in enumerate(keys) if counts[key] <= 2]
        found += rare if len(rare) <= 20 + len(names) // 50 else []
    return found


def overview(section: Section, entries: list[Entry], others: list[str], without: str = "") -> View:
    """Folders with their counts and some of their names. `others` are lines to show as they are."""
    size = sum(len(entry.name) + 1 for entry in entries)
    budget = (ALWAYS_SHOWN + _SHARE_SHOWN * size) * section.hint.detail
    root = common_folder([entry.folder for entry in entries])
    homes = _homes(list(dict.fromkeys(entry.folder for entry in entries)), len(root), budget * 2)
    groups: dict[str, list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        groups[homes[entry.folder]].append(index)
    kept = set(telling([entry.name for entry in entries], section))
    if any(entry.size for entry in entries):
        kept.update(heapq.nlargest(30, range(len(entries)), key=lambda index: magnitude(entries[index].size)))
    turns = [
        (turn * (1 + home.count("/", len(root))), index)
        for home, group in groups.items()
        for turn, index in enumerate((index for index in group if entries[index].folder == home), 1)
    ]
    for _, index in sorted(turns):  # Folders take turns, shallow ones more often.
        if (budget := budget - len(entries[index].name) - len(entries[index].size) - 1) < 0:
            break
        kept.add(index)
    lines = []
    for home, group in groups.items():
        shown = [entries[index] for index in group if index in kept]
        names = [str(entry._replace(name=entry.folder[len(home) :] + entry.name)) for entry in shown]
        more = [f"(+{len(group) - len(shown)})"] * (len(shown) < len(group))
        lines.append(" ".join([f"{home[len(root) :] or './'}:", *names, *more]))
    says = (
        f"{len(kept)} of {len(entries)} entries by folder{' as name=size' * any(entry.size for entry in entries)}"
        f"{without}{f', under {root}' if root else ''}. (+N) counts those not shown in or below a folder;"
        " unfold with a folder or name as query to see them"
    )
    return View(selection.join([markers.marker(section.id, says), *lines, *others], section.text), "rendering")


def _homes(folders: list[str], start: int, budget: float) -> dict[str, str]:
    """The folder under which each is counted: itself, or an ancestor where there are too many to list."""
    parts = {folder: re.findall(r"[^/\\]*+[/\\]", folder[start:]) for folder in folders}
    homes = {folder: folder for folder in folders}
    depth = min(12, max(map(len, parts.values())))
    while depth > 1 and sum(len(home) - start + 8 for home in set(homes.values())) > budget:
        depth -= 1
        homes = {folder: folder[:start] + "".join(each[:depth]) for folder, each in parts.items()}
    return homes
