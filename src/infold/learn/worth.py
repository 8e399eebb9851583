"""Whether a lesson is worth a rule. A rule is read in every request from then on, so none is better than a weak one.

It must tell an agent something that it does not know, be borne out by the transcript, be about something that was seen
to come up again, and save more than it costs to carry.
"""

from collections.abc import Collection, Sequence

from infold import tokens
from infold.learn import block
from infold.learn.finding import Reach
from infold.learn.lessons import Lesson, Study

UNSURE = "the transcripts do not show what would have helped"
GENERAL = "any agent knows it, or is told so by the tool"
ONE_OFF = "it may well not come up again"
TOO_DEAR = "carrying it would cost more than it saves"
COVERED = "another rule gives the same advice"

# A rule is not always heeded, and the past does not always repeat.
_SHARE_SAVED = 0.5
# What a token of a rule costs, where one of plain input costs 1: a cache write in each conversation, then reads.
_WRITE, _READ = 1.25, 0.1


def sift(lessons: Sequence[Lesson], study: Study, written: Collection[str]) -> dict[str, str]:
    """The objection to each lesson that is not worth a rule, by its id. None is raised to a rule already `written`.

    The lessons come largest first, so the largest of a family speaks for it.
    """
    objections = {}
    covered = {lesson.source.family for lesson in lessons if lesson.id in written}
    for lesson in lessons:
        family = lesson.source.family
        if lesson.id in written:
            continue
        if family and family in covered:
            objections[lesson.id] = COVERED
        elif objection := _objection(lesson, study):
            objections[lesson.id] = objection
        else:
            covered.add(family)
    return objections


def _objection(lesson: Lesson, study: Study) -> str:
    """Empty if there is none."""
    if lesson.source.reach is Reach.UNSURE:
        return UNSURE
    if lesson.source.reach is Reach.GENERAL:
        return GENERAL
    if not _recurs(lesson):
        return ONE_OFF
    if _SHARE_SAVED * lesson.waste.weighted <= _cost_of_carrying(lesson, study):
        return TOO_DEAR
    return ""


def _recurs(lesson: Lesson) -> bool:
    if lesson.source.reach is Reach.TASK:
        return lesson.sessions > 1
    # An agent that has found the remedy does not fail again, but the next conversation starts without it.
    return lesson.occasions > 1 or lesson.remedy_is_routine


def _cost_of_carrying(lesson: Lesson, study: Study) -> float:
    """Through all the conversations that were read, not only those that it would have helped."""
    size = tokens.count(lesson.rule) + block.COMMENT_TOKENS
    return size * (_WRITE * study.conversations + _READ * study.model_calls)
