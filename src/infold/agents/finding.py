"""One line of `infold doctor`'s report."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    state: Literal["ok", "note", "fail"]
    subject: str
    says: str
    fix: str = ""
