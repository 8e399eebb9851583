"""One piece of waste in one conversation, and the rule that would have prevented it."""

from dataclasses import dataclass, field
from typing import Literal

from infold.learn.steps import Step

# How far a rule reaches beyond the calls that it was learned from, which decides how much evidence it needs:
#   fact     true of this machine or project, and met whenever the subject comes up: once is enough
#   habit    may have been a slip: it must be seen on two occasions
#   task     about the files or the work of the moment: it must be seen in two conversations
#   general  true everywhere, so the agent knows it already
Reach = Literal["fact", "habit", "task", "general"]


@dataclass(frozen=True, slots=True)
class Rule:
    """`topic` and `subject` give a rule its id, so changing either for an old case makes applied rules look new."""

    topic: str
    subject: str
    text: str
    proven: bool = False  # The transcript shows the prescribed way working.
    one_client: bool = False  # It is about a client's own tools, so it is no use to another.
    reach: Reach = "habit"
    family: str = ""  # Rules of one family give the same advice for different subjects.


@dataclass(slots=True)
class Finding:
    rule: Rule
    steps: list[Step]
    # The steps that were not needed, each with the share of its result that told the agent nothing.
    wasted: dict[Step, float] = field(default_factory=dict)
    loop: str = ""  # The kind of loop, if it is one.
    signature: str = ""
    occasions: int = 1  # How many separate times it happened.
    needed_calls: bool = False  # The calls had to be made; only their output was too much.
