"""What a query comes to, however it was evaluated."""

from dataclasses import dataclass, field

from infold.errors import UnfoldError


class QueryError(UnfoldError):
    """A query that cannot be evaluated. The message says why."""


@dataclass(frozen=True, slots=True)
class Match:
    text: str
    place: str = ""  # A line's number, and maybe a path or a position. A row that SQL made has none.


@dataclass(frozen=True, slots=True)
class Answer:
    says: str  # How many matched out of how many, and anything else that the reader must know.
    matches: list[Match] = field(default_factory=list)
    advice: str = ""  # A better way to ask, which is said if the matches take several pages.


def joined(*remarks: str) -> str:
    return "; ".join(dict.fromkeys(remark for remark in remarks if remark))


def counted(count: int, noun: str) -> str:
    """In plain digits, as a model would pass the number on."""
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"
