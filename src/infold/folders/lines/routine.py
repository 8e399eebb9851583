"""Which similar lines are routine. Only those may be left out.

Being alike is not enough: the files to be deleted are alike, and so are benchmark timings. Each of those is a fact of
its own. Lines are routine only if they are positively one of these:

    events    a log's entries, known by a level or by times that run on
    counting  the same words again and again around a number that rises
    echoes    the same line again and again
    chatter   what tests that passed printed, and the further lines of routine events
"""

import re
from itertools import pairwise

from infold.folders.lines import signals, source
from infold.folders.lines.linekinds import TIME, VERDICTS, Kind
from infold.folders.lines.output import Output, Similar

LISTS_WHOLE_UP_TO = 60_000  # Characters. More facts than this are thinned like a log, with their counts.

_FEW = 8  # Similar lines. Without a time or a level, so few are never routine.
_FEW_EVENTS = 3
_SHORT_LIST = 100  # Events that each name something.
_LIST_OF_WORDS = 250  # Such events, where the names differ in more than their digits.
_LONG_LIST = 500  # Such events, even if each has a consequence.
_ROOM_FOR_SHORT_LISTS, _ROOM_IN_LONG_LOG = 12_000, 1500  # Characters.
_LONG_COUNT = 200  # Lines. A shorter series of numbers may be the result, unless it speaks of progress.
_SAMPLE = 40  # Lines of a group by which it is judged.
_CHATTER_REACH = 40  # Lines.
_LONGEST_EVENT = 60  # Lines.
_SENTENCE = 8  # Words.
_BUILD = 20  # Lines of progress that make an output a build.

_BEFORE_LEVEL = r"(?i:\blevel\W{1,4}|\[ ?)"
_LEVEL = re.compile(
    rf"\b(?:TRACE|DEBUG|INFO|NOTICE|FINE[RST]*|VERBOSE)\b|(?:{_BEFORE_LEVEL}|^npm )(?i:trace|debug|info|verb|sill)"
    r"|^[VDI]/\w|^I\d{4} "
)
_ALARM = re.compile(rf"\b(?:WARN(?:ING)?|ERROR|FATAL|CRITICAL|SEVERE)\b|{_BEFORE_LEVEL}(?i:warn|error)|^[WE]\d{{4}} ")
_UPTIME = re.compile(r"^\[ {0,8}\d+\.\d+s?\]|^\W?1\d{9}|^#\d+ \d+\.\d+ ")  # Seconds since a start, or since 1970.
_HTTP_REQUEST = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) /\S*+ .{0,20}?\b[1-5]\d\d\b")
_FILE_MODE = re.compile(r"[-dl][-r][-w][-xsS][-r]")
_CONSEQUENCE = re.compile(
    r"(?i)\b(?:would|will be|dry.run|(?:delet|remov|purg)(?:e|ed|ing)|(?:dropp|destroy|skipp)(?:ed|ing)"
    r"|overwr[io]t\w+|conflict|deprecated|missing|warn(?:ing)?|modified|renamed|reformatted)\b"
)
_PROGRESS = re.compile(
    r"(?i)\d ?%|\d/s\b|[bkmt]/s\b|\beta\b|\b(?:elapsed|remaining|progress|waiting|retrying|attempt|polling|still"
    r"|heartbeat|tick|process(?:ed|ing)|(?:down|up)load(?:ed|ing))\b"
)
_COUNT_OF_TOTAL = re.compile(r"(?<![\w/])\d+ ?(?:/|of) ?\d+(?![\w/])")
_MEASUREMENT = re.compile(r"(?i)(?:\b|_)(?:loss|acc(?:uracy)?|score|cover(?:age|ed)?|used?|cpu|mem(?:ory)?)\b|/op\b")
# A number that is no part of a name. It may have a unit.
_NUMBER = re.compile(r"(?<![\w/.-])(\d++)(?:[.,:]\d++)*+(?:[a-zA-Zµ]{1,3}+\d*+)*+(?![\w-]|\.\w)")
_ID = re.compile(r"\b(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{6,}+\b")
_WORD = re.compile(r"[^\W\d_]{2,}")
_KEY = r"\s*+[^\W\d][\w .-]{0,40}+(?::\s|= )"
_FIELD = re.compile(_KEY)
_TIME_AS_FIELD = re.compile(rf"{_KEY}(?:\s*+\S++){{1,7}}")  # Such as `Date: Tue, 3 Mar 2026 09:00:00 +0000`.


def choose(output: Output, groups: list[Similar], detail: float) -> list[Similar]:
    """The routine ones among these groups of similar lines. Every other line is a fact."""
    events: list[Similar] = []
    others: list[Similar] = []
    for group in groups:
        if len(group) <= _FEW_EVENTS * detail or source.is_code(output.lines[group[0]]):
            continue
        if _are_events(output, _sample(group)):
            events.append(group)
        else:
            others.append(group)
    routine = _routine_events(output, events, detail)
    chatter = _chatter(output)
    continuations = _continuations(output, routine, events)
    for group in others:
        if len(group) <= _FEW * detail:
            continue
        if _are_counting(output, group) or _are_echoes(output, group):
            routine.append(group)
            continue
        in_passing = [index for index in group if index in chatter]
        if len(group) > _LONG_LIST or not _each_names_something(output, group):
            in_passing = [index for index in group if index in chatter or index in continuations]
        if len(in_passing) > _FEW:
            routine.append(in_passing)
    titles = _titles_of_passes(output, chatter.difference(*routine))
    if len(titles) > _FEW * detail:
        routine.append(titles)
    return routine


def overflow(output: Output, facts: list[Similar], detail: float) -> list[Similar]:
    """The groups to thin though they are not routine, since there are too many facts to show."""
    if sum(map(output.size, facts)) <= LISTS_WHOLE_UP_TO * detail:
        return []
    return [group for group in facts if len(group) > _FEW and not source.is_code(output.lines[group[0]])]


def _sample(group: Similar) -> Similar:
    return group[:: len(group) // _SAMPLE + 1]


def _routine_events(output: Output, events: list[Similar], detail: float) -> list[Similar]:
    """A list may be printed through a logger. It stays if it is short, or if it tells of deletions or the like."""
    routine, short_lists = [], []
    for group in events:
        if not _each_names_something(output, group):
            routine.append(group)
        elif _have_consequences(output, group) and len(group) <= _LONG_LIST:
            continue
        elif len(group) <= _SHORT_LIST or _is_list_of_words(output, group):
            short_lists.append(group)
        else:
            routine.append(group)
    is_long_log = any(len(group) > _SHORT_LIST for group in routine)
    room = (_ROOM_IN_LONG_LOG if is_long_log else _ROOM_FOR_SHORT_LISTS) * detail
    for group in sorted(short_lists, key=output.size):
        room -= output.size(group)
        if room < 0:
            routine.append(group)
    return routine


def _are_events(output: Output, sample: Similar) -> bool:
    first = output.lines[sample[0]][:200]
    if _LEVEL.search(first) or _UPTIME.match(first) or _HTTP_REQUEST.search(first):
        return True
    times = [found[0].zfill(8) for index in sample if (found := TIME.search(output.lines[index], 0, 200))]
    own_words = set.intersection(*(set(_WORD.findall(output.shape(index))) for index in sample))
    if len(times) < len(sample) or _FILE_MODE.match(first) or not own_words:
        return False  # A listing has times too, but no words of its own.
    if _ALARM.search(first):
        return True
    if _TIME_AS_FIELD.fullmatch(first.rstrip()):
        return False
    steps_back = sum(later < earlier for earlier, later in pairwise(times))
    return steps_back <= len(times) / 4


def _each_names_something(output: Output, group: Similar) -> bool:
    """Whether the lines differ in names, such as those of files, and not only in times, numbers and ids."""
    sample = _sample(group)
    return len({_wording(output.bodies[index]) for index in sample}) > len(sample) / 2


def _is_list_of_words(output: Output, group: Similar) -> bool:
    if len(group) > _LIST_OF_WORDS or _HTTP_REQUEST.search(output.lines[group[0]], 0, 300):
        return False
    spellings = signals.skeletons([_wording(output.bodies[index]) for index in group])
    return len(set(spellings)) > len(group) / 2


def _have_consequences(output: Output, group: Similar) -> bool:
    line = output.lines[group[0]][:300]
    return bool(_CONSEQUENCE.search(line)) and not _HTTP_REQUEST.search(line)


def _wording(text: str) -> str:
    return " ".join(_NUMBER.sub("", _ID.sub("", text[:400])).split())


def _are_counting(output: Output, group: Similar) -> bool:
    texts = [output.bodies[index][:400] for index in _sample(group)]
    is_progress = bool(_PROGRESS.search(texts[0]) or _COUNT_OF_TOTAL.search(texts[0]))
    is_long = len(group) >= _LONG_COUNT
    if not is_long and (not is_progress or _MEASUREMENT.search(texts[0])):
        return False
    if _each_names_something(output, group):
        # "[12/400] Migrating users" counts through its names. A short or weighty list of that kind is still a list.
        counts_up = bool(_COUNT_OF_TOTAL.search(texts[0], 0, 30))
        if not (counts_up and is_long) or _have_consequences(output, group):
            return False
    elif not is_progress and len(_WORD.findall(_wording(texts[0]))) < 2:
        return False  # Rows of figures.
    numbers = [[int(number[:18]) for number in _NUMBER.findall(text)] for text in texts]
    return any(map(_rises, zip(*numbers, strict=False)))


def _rises(values: tuple[int, ...]) -> bool:
    """It may start again now and then, as a step does in each epoch."""
    steps = list(pairwise(values))
    rises = sum(later > earlier for earlier, later in steps)
    falls = sum(later < earlier for earlier, later in steps)
    return rises >= 3 and falls <= rises / 4


def _are_echoes(output: Output, group: Similar) -> bool:
    """A line that recurs among others may say something of the line above it, as a field does of its record."""
    text = output.bodies[group[0]]
    if any(output.bodies[index] != text for index in group):
        return False
    if sum(later == earlier + 1 for earlier, later in pairwise(group)) > len(group) / 2:
        return True
    is_aligned = text[0].isspace() or "  " in text or "\t" in text
    if len(text.split()) >= _SENTENCE and not is_aligned:
        return True
    is_build = len(output.of_kind(Kind.PROGRESS)) >= _BUILD  # A build prints the same words for each step.
    return is_build and output.kinds[group[0]] is Kind.PLAIN and not _FIELD.match(text)


def _chatter(output: Output) -> set[int]:
    """The lines between one test's start or verdict and a pass that follows soon."""
    chatter: set[int] = set()
    verdicts = sorted(index for kind in VERDICTS for index in output.of_kind(kind))
    for earlier, later in pairwise(verdicts):
        has_passed = output.kinds[earlier] is not Kind.FAILED and output.kinds[later] is Kind.PASSED
        if has_passed and later - earlier <= _CHATTER_REACH:
            chatter.update(range(earlier + 1, later))
    return chatter


def _titles_of_passes(output: Output, chatter: set[int]) -> Similar:
    """TAP gives each test a title of its own, as a comment just above its passes."""
    comments = [index for index in chatter if output.kinds[index] is Kind.PLAIN and output.bodies[index][:2] == "# "]
    return sorted(index for index in comments if output.kinds[index - 1] is output.kinds[index + 1] is Kind.PASSED)


def _continuations(output: Output, routine: list[Similar], events: list[Similar]) -> set[int]:
    """The lines between a routine event and the next event, where that follows soon."""
    is_routine = {index for group in routine for index in group}
    starts = sorted(index for group in events for index in group)
    found: set[int] = set()
    for start, stop in pairwise([*starts, len(output.lines)]):
        if start in is_routine and 1 < stop - start <= _LONGEST_EVENT:
            found.update(range(start + 1, stop))
    return found
