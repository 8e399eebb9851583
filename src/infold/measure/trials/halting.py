"""What ends a trial early, and what is only worth waiting out."""

from dataclasses import dataclass

PAUSES = (1, 5)  # Seconds before each further attempt after an outage. Agents have by then waited long themselves.
# A bad key, an empty account or a model that does not exist. Trying again would not help.
DENIALS = (401, 402, 403, 404)
_TOO_BUSY = (408, 409, 429)


@dataclass(frozen=True)
class Halt:
    why: str
    is_fault: bool = False  # If not, it was the user's own limit or wish.


INTERRUPTION = Halt("the trial was interrupted")


def is_outage(status: int) -> bool:
    return status >= 500 or status in _TOO_BUSY
