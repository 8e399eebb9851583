"""Lists of paths (find, glob, git ls-files, du), grouped by folder. No name is split."""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from infold.folders.layouts import Entry, Group, Layout, Regrouping, Rewriting, whole_line
from infold.folders.lines import signals, starts
from infold.folders.lines.splitting import join, lines_of, split
from infold.folders.protocol import Declined, Section

ALWAYS_SHOWN = 5000  # Characters of names. A listing this small is read to the end.
_SHARE_SHOWN = 0.05  # Of the names beyond that.
_LARGEST_SHOWN = 30
_PATH = re.compile(
    r"(?:(?P<size>\d[\d.,]{0,15}[BKMGTP]?)\t)?(?P<path>(?:[A-Za-z]:)?[\w./\\~@][^\t\r:\"<>|*?=;{}]{0,1000}+)"
)
_SIZES_SAY = " as name=size"
_CRLF_SAYS = ", from CRLF lines"
_HEADING = re.compile(
    rf"\[infold \w+: all paths by folder(?:{_SIZES_SAY})?(?P<crlf>{_CRLF_SAYS})?(?:, under (?P<root>.*))?\]"
)
_GROUP = re.compile(r"([^\t\"]*[/\\]): (.+)")
_NAMES = re.compile(r'(?:"([^"]+)"|([^ =]+))(?:=(\S+))?')
_UNITS = "BKMGTP"


class Listed(NamedTuple):
    """One file or folder in a listing."""

    folder: str  # With its closing slash.
    name: str
    sources: tuple[int, ...]  # The heading that names its folder, if there is one, and its own line.
    size: str = ""
    mark: str = ""  # Put after the name: "/" for a folder, "@" for a link.


class PathsFolder:
    name = "paths"

    def fold(self, section: Section) -> Iterator[Layout]:
        sample = signals.sample(section.text)
        if sum(_parse(line, 0) is not None for line in sample) <= len(sample) * 0.6:
            raise Declined("most lines are not paths")
        lines = lines_of(section)
        parsed = [_parse(line, index) for index, line in enumerate(lines)]
        listed = [item for item in parsed if item]
        if len(listed) < 3:
            raise Declined("fewer than three paths")

        if section.may_omit and size_of_names(listed) > ALWAYS_SHOWN * 1.5 * section.hint.detail:
            others = [index for index, item in enumerate(parsed) if not item and lines[index].strip()]
            yield overview(section, listed, [whole_line(lines, index) for index in others])
        yield _all_paths(section, lines, parsed)


def size_of_names(listed: Sequence[Listed]) -> int:
    return sum(len(item.name) + 1 for item in listed)


def folder_of_all(paths: Sequence[str]) -> str:
    """The deepest folder that holds all the paths, with its closing slash. They may be another system's."""
    start = starts.common_start(paths)
    return start[: max(start.rfind("/"), start.rfind("\\")) + 1]


def common_folder(paths: Sequence[str]) -> str:
    """The folder that holds all the paths, if stating it once is a saving."""
    folder = folder_of_all(paths)
    is_saving = len(folder) > 3 and len(folder) * (len(paths) - 1) > 20
    return folder if is_saving else ""


def _parse(line: str, index: int) -> Listed | None:
    found = _PATH.fullmatch(line.removesuffix("\r"))
    if not found:
        return None
    path = found["path"]
    name_start = max(path.rfind("/", 0, -1), path.rfind("\\", 0, -1)) + 1
    if not name_start or path.startswith("//") or _is_sentence(path):
        return None
    return Listed(path[:name_start], path[name_start:], (index,), found["size"] or "")


def _is_sentence(path: str) -> bool:
    """A name may hold a space, but hardly the first folder's, or beside a slash or another space."""
    if " " not in path:
        return False
    first_folder = path.partition("/")[0].partition("\\")[0]
    return " " in first_folder or " /" in path or "/ " in path or "  " in path


def _all_paths(section: Section, lines: list[str], parsed: list[Listed | None]) -> Rewriting:
    listed = [item for item in parsed if item]
    root = common_folder([item.folder for item in listed])
    is_crlf = lines[0].endswith("\r")
    heading = "all paths by folder"
    if any(item.size for item in listed):
        heading += _SIZES_SAY
    if is_crlf:
        heading += _CRLF_SAYS
    if root:
        heading += f", under {root}"

    rows: list[list[str]] = []
    folder = None
    for line, item in zip(lines, parsed, strict=True):
        if not item or line.endswith("\r") != is_crlf:
            rows.append([line])
            folder = None
            continue
        if item.folder != folder:
            folder = item.folder
            rows.append([f"{folder.removeprefix(root) or './'}:"])
        name = f'"{item.name}"' if " " in item.name else item.name
        rows[-1].append(f"{name}={item.size}" if item.size else name)
    body = join(map(" ".join, rows), section.text)
    return Rewriting(heading, body, "lossless", lambda view: decode(view) == section.text)


def decode(view: str) -> str:
    """The list that a lossless view stands for."""
    first, *rows = split(view)
    heading = _HEADING.fullmatch(first)
    if not heading:
        return view
    root = heading["root"] or ""
    ending = "\r" if heading["crlf"] else ""
    lines = []
    for row in rows:
        group = _GROUP.fullmatch(row)
        if not group:
            lines.append(row)
            continue
        folder = root if root and group[1] == "./" else root + group[1]
        for quoted, bare, size in _NAMES.findall(group[2]):
            path = folder + (quoted or bare) + ending
            lines.append(f"{size}\t{path}" if size else path)
    return join(lines, view)


def magnitude(size: str) -> float:
    """A size such as `512`, `1,5M` or `2.0G` as a number to rank by."""
    if size and size[-1] in _UNITS:
        digits = size[:-1].replace(",", ".")
        unit = 1024.0 ** _UNITS.index(size[-1])
    else:
        digits = size.replace(",", "").replace(".", "")
        unit = 1.0
    return float(digits) * unit if re.fullmatch(r"\d+(\.\d+)?", digits) else 0.0


def telling(names: Sequence[str], section: Section) -> list[int]:
    """Indexes of the names that were asked about, or whose extension or pattern is rare."""
    found = signals.matching(names, signals.asked(section.context), 20)
    extensions = [name.rpartition(".")[2] if "." in name[1:] else "" for name in names]
    for keys in (signals.skeletons(extensions), signals.skeletons(names)):
        counts = Counter(keys)
        rare = [index for index, key in enumerate(keys) if counts[key] <= 2]
        if len(rare) <= 20 + len(names) // 50:
            found += rare
    return found


def overview(section: Section, listed: list[Listed], others: list[Entry], without: str = "") -> Regrouping:
    """Folders with their counts and some of their names. `others` are shown after them."""
    budget = (ALWAYS_SHOWN + _SHARE_SHOWN * size_of_names(listed)) * section.hint.detail
    root = common_folder([item.folder for item in listed])
    homes = _homes(list(dict.fromkeys(item.folder for item in listed)), len(root), budget * 2)
    members: dict[str, list[Listed]] = defaultdict(list)
    for item in listed:
        members[homes[item.folder]].append(item)

    kept = {listed[index] for index in telling([item.name + item.mark for item in listed], section)}
    has_sizes = any(item.size for item in listed)
    if has_sizes:
        kept.update(heapq.nlargest(_LARGEST_SHOWN, listed, key=lambda item: magnitude(item.size)))
    for item in _in_turn(members, root):
        budget -= len(item.name) + len(item.mark) + len(item.size) + 1
        if budget < 0:
            break
        kept.add(item)

    heading = "entries by folder" + (_SIZES_SAY if has_sizes else "") + without
    if root:
        heading += f", under {root}"
    heading += ". (+N) counts a folder's entries not shown"
    if any(folder != home for folder, home in homes.items()):
        heading += ", with those of subfolders that have no row"
    heading += "; unfold with a folder or name as query to see them"
    groups = [_group(home, items, kept, root) for home, items in members.items()]
    return Regrouping(heading, [*groups, *others], is_counted=True, has_inline_groups=True)


def _in_turn(members: dict[str, list[Listed]], root: str) -> list[Listed]:
    """Folders take turns to show a name, and shallow ones have theirs more often."""
    turns = []
    for home, items in members.items():
        depth = 1 + home.count("/", len(root))
        own = [item for item in items if item.folder == home]
        turns += [(turn * depth, item.sources[-1], item) for turn, item in enumerate(own, 1)]
    return [item for _, _, item in sorted(turns)]


def _group(home: str, items: list[Listed], kept: set[Listed], root: str) -> Group:
    quotes, form = _quoted_folder(home.removeprefix(root))
    title = Entry(quotes, items[0].sources, f"{form or './'}:")
    entries = [_entry(item, home) for item in items if item in kept]
    hidden = [item.sources[-1] for item in items if item not in kept]
    return Group(title, entries, hidden)


def _entry(item: Listed, home: str) -> Entry:
    folder = item.folder.removeprefix(home)
    quotes, form = _quoted_folder(folder)
    quotes += (item.name,)
    form += "{}" + item.mark
    if " " in folder + item.name:
        form = f'"{form}"'
    if item.size:
        quotes += (item.size,)
        form += "={}"
    return Entry(quotes, item.sources, form)


def _quoted_folder(folder: str) -> tuple[tuple[str, ...], str]:
    """The quotation and its form. The closing slash is not quoted, since the headings of `ls -R` have none."""
    if not folder:
        return (), ""
    return (folder[:-1],), "{}" + folder[-1]


def _homes(folders: list[str], root_length: int, budget: float) -> dict[str, str]:
    """The folder under which each is counted: itself, or an ancestor where there are too many to list."""
    steps = {folder: re.findall(r"[^/\\]*+[/\\]", folder[root_length:]) for folder in folders}
    homes = {folder: folder for folder in folders}
    depth = min(12, max(map(len, steps.values())))
    while depth > 1 and sum(len(home) - root_length + 8 for home in set(homes.values())) > budget:
        depth -= 1
        homes = {folder: folder[:root_length] + "".join(each[:depth]) for folder, each in steps.items()}
    return homes
