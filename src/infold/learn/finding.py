"""One piece of waste in one conversation, and the rule that would have prevented it."""

from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import sha256

from infold.learn.quoting import clean
from infold.learn.steps import Step

SEVERAL = 3  # Fewer calls are neither a loop nor a habit.
MOSTLY = 0.6  # The share of a result that the agent must have had already, for the call to count as a repeat.


class Reach(IntEnum):
    """How much use a rule is beyond the calls that it was learned from, which decides the evidence that it needs."""

    UNSURE = 0  # The transcript does not show that the advice fits.
    GENERAL = 1  # True everywhere, so the agent knows it already.
    TASK = 2  # About the files or the work of the moment.
    PROJECT = 3  # About this machine, project or client.


@dataclass(frozen=True, slots=True)
class Rule:
    topic: str
    subject: str
    text: str
    proven: bool = False  # The transcript shows the prescribed way working.
    one_client: bool = False  # It is about a client's own tools, so it is no use to another.
    reach: Reach = Reach.PROJECT
    family: str = ""  # Rules of one family give the same advice, each with another example.
    remedy: str = ""  # What to type instead. Its later uses show how often the subject comes up.
    former_subject: str = ""  # A narrower subject, under which an earlier release may have written the rule.

    @property
    def id(self) -> str:
        """Instruction files hold it. A new topic or subject for an old case makes an applied rule look new."""
        return self._id_for(self.subject)

    def is_known_as(self, id: str) -> bool:
        return id in (self.id, self._id_for(self.former_subject or self.subject))

    def _id_for(self, subject: str) -> str:
        return sha256(f"{self.topic} {clean(subject, 1000)}".encode()).hexdigest()[:8]


@dataclass(slots=True)
class Finding:
    rule: Rule
    steps: list[Step]
    # The steps that were not needed, each with the share of its result that told the agent nothing.
    wasted: dict[Step, float] = field(default_factory=dict)
    loop: str = ""  # The kind of loop, if it is one.
    signature: str = ""
    needed_calls: bool = False  # The calls had to be made; only their output was too much.
    starts: list[Step] = field(default_factory=list)  # For checks on processes, the calls that started them.

    @property
    def occasions(self) -> set[int]:
        """The replies in which the agent went wrong. Parallel calls are one decision, so they count once."""
        return {step.at for step in self.starts or self.wasted}
