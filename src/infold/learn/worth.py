"""Whether a lesson is worth a rule. A rule is read in every request from then on, so none is better than a weak one.

It must tell an agent something that it does not know, be about something that will come up again, and save more than
it costs to carry.
"""

from infold import tokens
from infold.learn.lessons import Lesson, Study

GENERAL = "any agent knows it, or is told so by the tool"
ONE_OFF = "it may well not come up again"
TOO_DEAR = "carrying it would cost more than it saves"

# A rule is not always heeded, and the past does not always repeat.
_SHARE_SAVED = 0.5
# What a token of a rule costs, where one of plain input costs 1: a cache write in each conversation, then reads.
_WRITE, _READ = 1.25, 0.1


def objection(lesson: Lesson, study: Study) -> str:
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
