"""One piece of waste in one conversation, and the rule that would have prevented it."""

from dataclasses import dataclass, field

from infold.learn.steps import Step


@dataclass(frozen=True, slots=True)
class Rule:
    """`topic` and `subject` give a rule its id, so changing either for an old case makes applied rules look new."""

    topic: str
    subject: str
    text: str
    proven: bool = False  # The transcript shows the prescribed way working.
    one_client: bool = False  # It is about a client's own tools, so it is no use to another.


@dataclass(slots=True)
class Finding:
    rule: Rule
    steps: list[Step]
    # The steps that were not needed, each with the share of its result that told the agent nothing.
    wasted: dict[Step, float] = field(default_factory=dict)
    loop: str = ""  # The kind of loop, if it is one.
    signature: str = ""
    needed_calls: bool = False  # The calls had to be made; only their output was too much.
