"""Whether a lesson is worth a rule. A rule is read in every request from then on, so none is better than a weak one.

It must tell an agent something that it does not know, be about something that will come up again, and save more than
it costs to carry.
"""

from collections.abc import Collection, Sequence

from infold import tokens
from infold.learn.lessons import Lesson, Study
from infold.learn.quoting import code

GENERAL = "any agent knows it, or is told so by the tool"
ONE_OFF = "it may well not come up again"
TOO_DEAR = "carrying it would cost more than it saves"
COVERED = "another rule gives the same advice"

# A rule is not always heeded, and the past does not always repeat.
_SHARE_SAVED = 0.5
# What a token of a rule costs, where one of plain input costs 1: a cache write in each conversation, then reads.
_WRITE, _READ = 1.25, 0.1
_MORE_SUBJECTS = 3


def sift(lessons: Sequence[Lesson], study: Study, written: Collection[str]) -> dict[str, str]:
    """The objection to each lesson that is not worth a rule, by its id. None is raised to a rule already `written`.

    Of a family, only the largest stays, and it names the next few.
    """
    objections = {}
    families: dict[str, list[Lesson]] = {}
    for lesson in lessons:
        if lesson.id not in written and (objection := _objection(lesson, study)):
            objections[lesson.id] = objection
        elif lesson.family:
            families.setdefault(lesson.family, []).append(lesson)

    for family in families.values():
        covered = [lesson for lesson in family if lesson.id not in written]
        if len(covered) == len(family):
            _name_others(covered.pop(0), covered[:_MORE_SUBJECTS])
        objections |= {lesson.id: COVERED for lesson in covered}
    return objections


def _name_others(lesson: Lesson, others: Sequence[Lesson]) -> None:
    if others:
        lesson.rule += f" The same goes for {', '.join(code(other.subject) for other in others)}."


def _objection(lesson: Lesson, study: Study) -> str:
    """Empty if there is none."""
    if lesson.reach == "general":
        return GENERAL
    if lesson.reach == "habit" and lesson.occasions < 2:
        return ONE_OFF
    if lesson.reach == "task" and lesson.conversations < 2:
        return ONE_OFF
    # It would have been carried through all the conversations that were read, not only those that it would help.
    carrying = tokens.count(lesson.rule) * (_WRITE * study.conversations + _READ * study.model_calls)
    if _SHARE_SAVED * lesson.waste.weighted <= carrying:
        return TOO_DEAR
    return ""
