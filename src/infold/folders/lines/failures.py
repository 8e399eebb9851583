"""What stays of a test run's failures, and of stack traces."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from infold.folders.layouts import Gap, Repeat
from infold.folders.lines.linekinds import VERDICTS, Kind
from infold.folders.lines.output import Output

_FAILURE_LINES = 60  # Under a failing test, which stay though they may be routine.
_EARLY_VERDICT = re.compile(r"(\S+::.*) (FAILED|ERROR)(?: +\[ *\d+%\])?")
_PRINTS_BEFORE_VERDICT = ("--- FAIL", "(fail)")
_SAYS_WHY = ("E  ", "> ")  # pytest's.
_LIBRARY = re.compile(
    r"vendor/|node_modules|-packages/|/lib/python|node:|\bat (?:java|jdk|sun|scala|kotlin|org|System|Microsoft)[x.]"
    r"|/rustc/|/gems/|/pkg/mod/|/src/(?:runtime|testing)/|\b(?:std|core)::"
)
_LONGEST_LANDMARK = 80  # Characters.
_WORTH_A_REPEAT = 80  # Characters, on top of the landmark.
_LONG_REPEAT = 300  # Characters.
_MOST_SOURCES = 8  # Earlier places that are tried for one line.


def failed_tests(output: Output, detail: float) -> Iterator[int]:
    """Every failing test's name, and what it printed."""
    failed = output.of_kind(Kind.FAILED)
    summed_up = {output.bodies[index].partition(" - ")[0] for index in failed if "::" in output.bodies[index]}
    for index in failed:
        early = _EARLY_VERDICT.fullmatch(output.bodies[index][:800])
        if early and f"{early[2]} {early[1]}" in summed_up:
            continue  # pytest names it again in its summary.
        yield index
        yield from _printed(output, range(index + 1, len(output.lines)), detail)
        if output.bodies[index].lstrip().startswith(_PRINTS_BEFORE_VERDICT):
            yield from _printed(output, range(index - 1, -1, -1), detail)


def _printed(output: Output, nearby: range, detail: float) -> Iterator[int]:
    for distance, index in enumerate(nearby):
        if output.kinds[index] in VERDICTS:
            return
        is_wanted = distance < _FAILURE_LINES * detail or output.bodies[index].startswith(_SAYS_WHY)
        if is_wanted and output.kinds[index] in (Kind.PLAIN, Kind.ERROR):
            yield index


def repeats(output: Output, kept: set[int]) -> Iterator[Gap]:
    """Runs of kept lines that an earlier failure shows already. Each names that failure, which may be far above."""
    sources: dict[tuple[str, ...], list[int]] = defaultdict(list)  # Where two lines in a row are shown.
    titles: dict[int, int] = {}  # For each line that may be referred to, the title of its failure.
    landmarks: set[str] = set()
    for title in output.of_kind(Kind.FAILED):
        printed = _under(output, title)
        landmark = _landmark(output, title)
        may_be_source = title in kept and landmark not in landmarks
        landmarks.add(landmark)
        index = printed.start
        while index < printed.stop:
            pair = tuple(output.bodies[index : index + 2])
            runs = [_shared_run(output, range(index, printed.stop), start, kept, titles) for start in sources[pair]]
            gap = _as_gap(output, index, max(runs, key=len, default=range(0)), titles, title)
            if gap and _is_substantial(output, gap, printed):
                yield gap
                index = gap.stop
                continue
            if may_be_source and index in kept:
                titles[index] = title
                if len(sources[pair]) < _MOST_SOURCES:
                    sources[pair].append(index)
            index += 1


def _under(output: Output, title: int) -> range:
    stop = title + 1
    while stop < len(output.lines) and output.kinds[stop] not in VERDICTS:
        stop += 1
    return range(title + 1, stop)


def _landmark(output: Output, title: int) -> str:
    """The end of a long title is what tells one case of a test from another."""
    return output.bodies[title].strip("_- \t")[-_LONGEST_LANDMARK:]


def _shared_run(output: Output, here: range, start: int, kept: set[int], titles: dict[int, int]) -> range:
    """The lines from `start` on, in an earlier failure, that are the same as those here."""
    stop = start
    if titles[start] == titles.get(here.start - 1):
        return range(0)  # It is this very failure.
    for index in here:
        if index not in kept or stop not in titles or output.bodies[index] != output.bodies[stop]:
            break
        stop += 1
    return range(start, stop)


def _as_gap(output: Output, index: int, run: range, titles: dict[int, int], title: int) -> Gap | None:
    if not run:
        return None
    earlier_title = titles[run.start]
    if index != title + 1 or run.start != earlier_title + 1:
        # In the middle of a failure, the run's first line of text stays in view to find the place by.
        shown = next((count for count, line in enumerate(run, 1) if output.bodies[line].strip()), len(run))
        index, run = index + shown, run[shown:]
    landmark = _landmark(output, earlier_title)
    if output.size(list(run)) < len(landmark) + _WORTH_A_REPEAT:
        return None
    return Gap(index, index + len(run), repeats=Repeat(run.start, landmark))


def _is_substantial(output: Output, gap: Gap, printed: range) -> bool:
    """A failure that is cut up by several small references is harder to read than it is cheaper."""
    is_most_of_it = gap.stop - gap.start >= len(printed) / 2
    return is_most_of_it or output.size(list(range(gap.start, gap.stop))) >= _LONG_REPEAT


def traces(output: Output, detail: float) -> Iterator[int]:
    """Of each distinct stack trace: its error, both ends, and the frames between that are not a library's."""
    seen: set[tuple[str, ...]] = set()
    reach = int(2 * detail)
    for trace in _consecutive(output.of_kind(Kind.FRAME)):
        frames = _frames(output, trace)
        own = [frame for frame in frames if not any(_LIBRARY.search(output.bodies[index]) for index in frame)]
        chosen = (*frames[: reach + 1], *own[: 6 * reach], *own[-3 * reach :], frames[-1])
        shown = sorted({index for frame in chosen for index in frame})
        texts = tuple(output.bodies[index] for index in shown)
        if texts in seen:
            continue
        seen.add(texts)
        yield from shown
        around = [*range(max(0, shown[0] - 3), shown[0]), *range(shown[-1] + 1, len(output.lines))[:1]]
        yield from (index for index in around if output.kinds[index] is Kind.ERROR)


def _consecutive(indexes: list[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(indexes), lambda pair: pair[1] - pair[0]):
        yield [index for _, index in run]


def _frames(output: Output, trace: list[int]) -> list[list[int]]:
    """In Python, Go and Rust a frame goes on in a line that is indented further."""
    frames: list[list[int]] = []
    margin = 0
    for index in trace:
        text = output.bodies[index]
        indent = len(text) - len(text.lstrip())
        if frames and indent > margin:
            frames[-1].append(index)
        else:
            frames.append([index])
            margin = indent
    return frames
