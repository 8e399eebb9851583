"""What a checkpoint's record shows of each event. Every limit on a record's size is here.

Room is always given to the newest first, so a conclusion is never shown more fully than what corrected it.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, takewhile, zip_longest
from typing import Literal

from infold.calls.reads import command_of, files_read
from infold.calls.tools import tool_of
from infold.compaction import files, steps
from infold.compaction.events import Event, Speech, Step
from infold.compaction.steps import Kind

# "ends" and "stub" are a longer and a shorter excerpt. A "line" stands in a list of calls, and a "long line" has room
# for a commit's message or a document's headings. A "repeat" points to the same text elsewhere. An event with no form
# is only counted.
Form = Literal["whole", "ends", "stub", "line", "long line", "repeat"]

WHOLE_ANSWERS = 3
LISTED_CALLS = 40
FEWEST_LISTED_CALLS = 12  # However many calls follow verbatim.
FULLER_ANSWERS = 8  # After the whole ones, these get longer excerpts than the rest.
RULES_TOKENS = 5000
REPORT_TOKENS = 2500
FULLER_REPORTS = 3
NAMED_FILES = 6
OPENING_CALLS = 4
REMARK_TOKENS = 1200
REMARK_MOST_TOKENS = 150  # A longer remark is cut to about this.
NARRATION_TOKENS = 25  # A remark this short only announces the next call.
SHORT_TOKENS = 60  # Up to this, a text costs little more than a pointer to it.

# Reminders that tell how things stand at one moment. A later one of the same kind outdates an earlier one.
_PASSING = re.compile(
    r"The (?:TodoWrite|task) tools? ha|Your todo list|Here are the existing|Token usage|USD budget|<total_tokens>"
    r"|<new-diagnostics>|The date has changed|Note: \S+ was modified"
)
_LISTED_TO_DOS = re.compile(r"\[?#?\d+\. \[|\[\{")
_REMINDER_FRAME = re.compile(r"</?system[-_]reminder>|(?<=<new-diagnostics>)[^<]*")
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.\w+")
# Of each of these the last says where the work is: on which branch, and whether some of it is put aside.
_MOVES = (re.compile(r"\bgit +checkout +\w"), re.compile(r"\bgit +stash\b(?! +(?:list|show))"))
_PROPOSED_PLAN = "<proposed_plan>"  # Codex puts its plan in an answer.


@dataclass
class Selection:
    kinds: dict[Step, Kind]
    forms: dict[Event, Form] = field(default_factory=dict)
    reminders: dict[Step, list[str]] = field(default_factory=dict)
    unread_rules: list[Step] = field(default_factory=list)  # Instructions in force for which there was no room.


def select(older: Sequence[Event], recent: Sequence[Event], elsewhere: Iterable[str], fullness: float) -> Selection:
    """`recent` events follow in full, so they use up allowances. The texts `elsewhere` go before the record."""
    everything = [*older, *recent]
    selection = Selection({event: steps.kind_of(event) for event in everything if isinstance(event, Step)})
    answers = _answers(everything)
    _select_client_texts(selection, everything, set(elsewhere))
    _select_reminders(selection)
    _select_answers(selection, answers, fullness)
    _select_calls(selection, older, recent, fullness)
    _select_task(selection, everything)
    _select_decisions(selection)
    _select_rules(selection, older, recent, fullness)
    _select_reports(selection, everything, set(answers), fullness)
    _select_remarks(selection, older, set(answers), fullness)
    return selection


def _of_kind(selection: Selection, events: Iterable[Event], kind: Kind) -> list[Step]:
    return [event for event in events if isinstance(event, Step) and selection.kinds[event] == kind]


def _answers(events: Sequence[Event]) -> list[Speech]:
    """The assistant's texts that no call follows before someone else speaks. Its other texts are remarks."""
    answers: list[Speech] = []
    unsettled: list[Speech] = []
    for event in events:
        if isinstance(event, Step):
            unsettled = []
        elif event.voice == "assistant":
            unsettled.append(event)
        else:
            answers += unsettled
            unsettled = []
    return answers + unsettled


def _select_client_texts(selection: Selection, events: Sequence[Event], elsewhere: set[str]) -> None:
    """All that was sent in the user's or the system's name stays whole. Of identical texts the last does."""
    later: set[str] = set()
    for event in reversed(events):
        if not isinstance(event, Speech) or event.voice == "assistant":
            continue
        key = _passing_kind(event.text) if event.voice == "system" else event.text
        if event.voice == "user":
            is_long_repeat = key in later and event.tokens > SHORT_TOKENS
            selection.forms[event] = "repeat" if is_long_repeat else "whole"
        elif key not in later:
            selection.forms[event] = "repeat" if event.text in elsewhere else "whole"
        later.add(key)


def _select_reminders(selection: Selection) -> None:
    later: set[str] = set()
    for step in reversed(selection.kinds):
        for reminder in steps.reminders(step) if selection.kinds[step] != "fetch" else ():
            key = _passing_kind(reminder)
            if key not in later:
                selection.reminders.setdefault(step, []).append(reminder)
            later.add(key)


def _passing_kind(reminder: str) -> str:
    """A client may join several reminders, one of them with the user's words. Then it is a kind of its own."""
    kinds = []
    for paragraph in _REMINDER_FRAME.sub("", reminder).split("\n\n"):
        paragraph = paragraph.strip()
        found = _PASSING.match(paragraph)
        if found:
            kinds.append(found[0])
        elif paragraph and not _LISTED_TO_DOS.match(paragraph):
            return reminder
    return " ".join(kinds) or reminder


def _select_answers(selection: Selection, answers: Sequence[Speech], fullness: float) -> None:
    whole = round(WHOLE_ANSWERS * fullness)
    fuller = whole + round(FULLER_ANSWERS * fullness)
    # One answer may come as several texts.
    newest_first = sorted({answer.index for answer in answers}, reverse=True)
    ages = {index: age for age, index in enumerate(newest_first)}
    for answer in answers:
        if ages[answer.index] < whole:
            selection.forms[answer] = "whole"
        else:
            selection.forms[answer] = "ends" if ages[answer.index] < fuller else "stub"
    for plan in [answer for answer in answers if _PROPOSED_PLAN in answer.text][-1:]:
        selection.forms[plan] = "whole"


def _select_calls(selection: Selection, older: Sequence[Event], recent: Sequence[Event], fullness: float) -> None:
    following = sum(isinstance(event, Step) for event in recent)
    count = round(max(FEWEST_LISTED_CALLS, LISTED_CALLS - following) * fullness)
    calls = [event for event in older if isinstance(event, Step) and selection.kinds[event] != "to-do"]
    latest = calls[-count:]
    for step, following_step in zip_longest(latest, latest[1:]):
        if following_step is None or not _is_continued(step, following_step):
            selection.forms[step] = "line"
    milestones = _of_kind(selection, older, "milestone")
    for step in milestones:
        selection.forms[step] = "line"
    for step in _last_polls(calls, set(milestones)):
        selection.forms[step] = "line"
    for move in _MOVES:
        for step in [step for step in calls if move.search(command_of(step.call) or "")][-1:]:
            selection.forms[step] = "line"
    # The next commit will be written like the last, whose trailers the user may have corrected.
    commits = [step for step in milestones if " commit " in (command_of(step.call) or "")]
    for step in commits[-1:]:
        selection.forms[step] = "long line"


def _last_polls(calls: Sequence[Step], milestones: set[Step]) -> Iterator[Step]:
    """The polls that tell how milestones ended. Without its own, a push that failed would look as if it were made."""
    for at, step in enumerate(calls):
        if step in milestones:
            polls = takewhile(lambda later: steps.is_poll(later.call), calls[at + 1 :])
            yield from list(polls)[-1:]


def _is_continued(step: Step, following: Step) -> bool:
    """Whether the next step says all that matters of this one: it polls again, or edits the same files again."""
    if steps.is_poll(step.call):
        return steps.is_poll(following.call) and step.output_tokens <= 2 * SHORT_TOKENS
    changed = files.changed_by(step)
    return bool(changed) and command_of(step.call) is None and changed == files.changed_by(following)


def _select_task(selection: Selection, events: Sequence[Event]) -> None:
    """What defines the task gets a line and so a place: the files that the user named, and a request's first calls."""
    requests = [at for at, event in enumerate(events) if isinstance(event, Speech) and event.voice == "user"]
    if not requests:
        return
    for step in _of_kind(selection, events[requests[-1] :], "work")[:OPENING_CALLS]:
        selection.forms[step] = "line"
    # A long text is mostly pasted, and names many files in passing.
    typed = [event for event in events if isinstance(event, Speech) and event.voice == "user"]
    named = {word for event in typed if event.tokens < 10 * SHORT_TOKENS for word in _FILE_NAME.findall(event.text)}
    fullest: dict[str, Step] = {}
    for step in _of_kind(selection, events, "work"):
        for name in sorted(named.intersection(map(files.name_of, files.read_by(step)))):
            earlier = fullest.pop(name, step)
            fullest[name] = earlier if earlier.output_tokens > 2 * step.output_tokens else step
    for step in list(fullest.values())[-NAMED_FILES:]:
        selection.forms[step] = "long line"


def _select_decisions(selection: Selection) -> None:
    """The user's answers, approvals and refusals are the user's words. Of the plans, those that may still hold stay."""
    is_outdated = False
    for step, kind in reversed(selection.kinds.items()):
        if kind in ("reply", "decision"):
            selection.forms[step] = "whole"
        elif kind == "plan":
            selection.forms[step] = "ends" if is_outdated else "whole"
            is_outdated = is_outdated or not step.is_error


def _select_rules(selection: Selection, older: Sequence[Event], recent: Sequence[Event], fullness: float) -> None:
    room = RULES_TOKENS * fullness
    later = {_source(step) for step in _of_kind(selection, recent, "rules")}
    approved = [step.index for step, kind in selection.kinds.items() if kind == "plan" and not step.is_error]
    for step in reversed(_of_kind(selection, older, "rules")):
        has_ended = tool_of(step.call).name == "enter_plan_mode" and step.index < max(approved, default=0)
        if has_ended or _source(step) in later:
            continue
        later.add(_source(step))
        if step.output_tokens <= max(room, SHORT_TOKENS):
            selection.forms[step] = "whole"
            room -= step.output_tokens
        else:
            selection.unread_rules.insert(0, step)


def _source(step: Step) -> tuple[str, ...]:
    """Two steps with the same source read the same instructions, and the later one has them as they are now."""
    arguments: Mapping[str, object] = step.call.arguments
    asked = [str(value) for name, value in arguments.items() if name in ("command", "cmd", "offset", "limit")]
    if files_read(step.call) and (asked or "input" not in arguments):
        return (*files_read(step.call), *asked)
    return (step.call.name, *step.call.strings())


def _select_reports(selection: Selection, events: Sequence[Event], answers: set[Speech], fullness: float) -> None:
    """A report is whole only until an answer has summed it up. Codex also sends each as a notice, which stays whole."""
    notices = "\n".join(event.text for event in events if isinstance(event, Speech) and event.voice == "notice")
    room = REPORT_TOKENS * fullness
    excerpted = 0
    for event in reversed(events):
        if event in answers:
            room = 0
        if not isinstance(event, Step) or selection.kinds[event] != "report":
            continue
        middle = event.output[len(event.output) // 2 :][:200]
        if event.output_tokens <= SHORT_TOKENS or middle in notices:
            selection.forms[event] = "line"
            continue
        room -= event.output_tokens
        if room >= 0:
            selection.forms[event] = "whole"
        elif excerpted < FULLER_REPORTS * fullness:
            selection.forms[event] = "ends"
            excerpted += 1
        else:
            selection.forms[event] = "line"


def _select_remarks(selection: Selection, older: Sequence[Event], answers: set[Speech], fullness: float) -> None:
    """Once thinking is gone, remarks are all that is left of what the agent found out on the way."""
    speeches = [event for event in older if isinstance(event, Speech)]
    remarks = [speech for speech in speeches if speech.voice == "assistant" and speech not in answers]
    room = REMARK_TOKENS * fullness
    announces_listed = {event for event, following in pairwise(older) if following in selection.forms}
    for remark in reversed(remarks):
        if remark.tokens <= NARRATION_TOKENS and remark not in announces_listed:
            continue
        room -= min(remark.tokens, REMARK_MOST_TOKENS)
        if room < 0:
            break
        selection.forms[remark] = "line"
    # The next remark may overrule a report, and the one before an interruption is what the user reacted to.
    is_remark = set(remarks)
    latest: Speech | None = None
    follows_report = False
    for event in older:
        if isinstance(event, Step):
            follows_report = follows_report or selection.kinds[event] == "report"
        elif event.voice == "assistant":
            latest = event if event in is_remark else None
            if latest and follows_report:
                selection.forms[latest] = "line"
            follows_report = False
        elif event.voice == "user" and latest:
            selection.forms[latest] = "line"
