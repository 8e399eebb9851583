"""The seam between the router and the folders. Plug-ins use it too.

A view never lies. It is one of three things, and says which:

- lossless: it decodes to the original, which the verifier checks before using it;
- selection: whole lines, records or fields, verbatim, with a marker at each gap that gives an exact count or range;
- rendering: another form of the text, such as an outline, declared in its marker.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Protocol

from infold.folders.layouts import Fidelity as Fidelity
from infold.folders.layouts import Layout
from infold.wire.model import Call


@dataclass(frozen=True, slots=True)
class Hint:
    """What past unfolds say about one tool's output of one kind."""

    detail: float = 1.0  # How much more than usual to show. Infinity stops omitting.
    fields: frozenset[str] = frozenset()  # Fields that the model has asked for, which stay in view.


@dataclass(frozen=True, slots=True)
class Allowance:
    """Omitting is allowed where it saves more tokens than this: the expected price of a fetch."""

    tokens: int = 300
    share: float = 0.15  # Of the original's tokens, on top of `tokens`.


@dataclass(frozen=True, slots=True)
class Context:
    """What is known about one result, apart from its text."""

    id: str
    call: Call = field(default_factory=Call)
    request: str = ""  # The user's latest words.
    is_error: bool = False
    allowance: Allowance | None = None  # None: the model has no way to unfold, so views must be lossless.
    hint_for: Callable[[str], Hint] = lambda folder: Hint()


@dataclass(frozen=True, slots=True)
class Section:
    """Whole lines of an original, all of one kind, with no client wrapper around them."""

    text: str
    context: Context
    first_line: int = 1  # Where `text` starts in the original; markers count the original's lines.
    may_omit: bool = False  # Never with an infinite `hint.detail`.
    hint: Hint = Hint()

    @property
    def id(self) -> str:
        return self.context.id


@dataclass(frozen=True, slots=True)
class View:
    text: str
    fidelity: Fidelity
    restores: Callable[[], bool] | None = None  # Lossless views only: decodes `text` and compares it to the section.


class Declined(Exception):
    """A section is not of this folder's kind. The message says why, for `infold fold --explain`."""


class Folder(Protocol):
    name: str

    def fold(self, section: Section) -> Iterator[View | Layout]:
        """Yields views, smallest first, or raises `Declined`. The router stops asking once one is good enough.

        A plug-in yields a `View`. Built-in folders yield layouts, which the renderer turns into views. If a folder
        yields nothing that can be used, the next one is asked.

        Work must be linear in the text, and depend on nothing but `section`. Declining should cost next to nothing.
        """


@dataclass(frozen=True, eq=False)
class Shown:
    """Text that the model can already see, earlier in the request: a result, or a string in a call's arguments.

    The engine keeps these between requests, so an index cached on one is built once.
    """

    key: str
    call: Call
    original: str
    view: str
    is_argument: bool = False


@dataclass(frozen=True, slots=True)
class Folded:
    """The router's answer for one whole result. `text` is the original itself when nothing was worth doing."""

    text: str
    omits: bool = False  # True if some text can be had back only by unfolding.
    folders: tuple[str, ...] = ()
    refers: tuple[str, ...] = ()  # The key of each `Shown` that the view points to.
    reason: str = ""  # One short phrase: why it was folded so, or left alone.
    notes: tuple[str, ...] = ()  # Which folder took each section, and why others declined.
