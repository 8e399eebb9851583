"""Thins the line numbers of a read to about every tenth line. They are about a fifth of its tokens.

    [infold ID: exact text; line numbers thinned to N→]
    8→def main():
        setup()
    10→    run()

The arrow cannot be taken for indentation, as a tab or a space could. Every character of the file stays, so an edit can
quote the view. The first and last line of each stretch keep their numbers, which is what makes the view decodable.
"""

import re
from collections.abc import Sequence

from infold import markers, tokens
from infold.calls.gutters import Gutter

NAME = "numbers"
STEP = 10
SAYS = "exact text; line numbers thinned to N→"
ARROW = Gutter("→")

_KEPT_NUMBER = re.compile(r"(\d{1,9})→")
# Without its number, such a line of a file could pass for a numbered line, a marker, or the client's own words.
_DECEPTIVE = re.compile(
    r"\d+→|\s*(?:\[infold|</?(?:system[-_]reminder|content|file|output|untrusted_context|environment_details)>)"
)
_MIN_SAVING = 15  # Tokens, after the marker's own.
_SURELY_PAYS = 60  # Numbers dropped. Each is a token at least.

Numbered = tuple[int, str]  # A line's number, and the file's text.


def thinned(view: str, original: str, gutter: Gutter, id: str) -> str:
    """The view with fewer numbers, or as it is if that would save little or could not be undone."""
    lines = view.split("\n")
    verbatim = set(original.split("\n"))  # Only these are sure to have the client's gutter.
    numbered = [gutter.parted(line) if line in verbatim else None for line in lines]

    shown = []
    dropped = 0
    for at, line in enumerate(lines):
        parted = numbered[at]
        if parted is None:
            shown.append(line)
        elif _keeps_number(numbered, at, parted):
            shown.append(ARROW.before(parted[0]) + parted[1])
        else:
            shown.append(parted[1])
            dropped += 1
    if not dropped or restored(shown, gutter) != lines:
        return view

    first = next(at for at, parted in enumerate(numbered) if parted)
    text = _announced(shown, first, id)
    if dropped < _SURELY_PAYS and tokens.count(text) > tokens.count(view) - _MIN_SAVING:
        return view
    return text


def is_thinned(view: str) -> bool:
    return f": {SAYS}]\n" in view


def in_full(view: str, gutter: Gutter) -> str:
    """A thinned view with every line's number again. Its marker stays, since it may be the one with the id."""
    lines = restored(view.split("\n"), gutter)
    return "\n".join(lines).replace(f": {SAYS}]", ": exact text]", 1)


def restored(lines: Sequence[str], gutter: Gutter = ARROW) -> list[str]:
    """Numbers the lines between two numbered ones, wherever there are just as many as the numbers leave room for."""
    whole = list(lines)
    previous_at, previous_number = -1, 0
    for at, line in enumerate(lines):
        kept = _KEPT_NUMBER.match(line)
        if kept:
            number = int(kept[1])
            whole[at] = gutter.before(number) + line[kept.end() :]
            if previous_at >= 0 and number - previous_number == at - previous_at:
                for between in range(previous_at + 1, at):
                    whole[between] = gutter.before(number - at + between) + lines[between]
            previous_at, previous_number = at, number
        elif line.startswith("[infold"):
            previous_at = -1
    return whole


def _keeps_number(numbered: Sequence[Numbered | None], at: int, parted: Numbered) -> bool:
    number, text = parted
    if number % STEP == 0 or _DECEPTIVE.match(text):
        return True
    is_inside_stretch = _number_at(numbered, at - 1) == number - 1 and _number_at(numbered, at + 1) == number + 1
    return not is_inside_stretch


def _number_at(numbered: Sequence[Numbered | None], at: int) -> int | None:
    parted = numbered[at] if 0 <= at < len(numbered) else None
    return parted[0] if parted else None


def _announced(lines: list[str], first: int, id: str) -> str:
    """Puts the marker above the first numbered line. Only a view's first marker has the id, which costs ten tokens."""
    before = "".join(f"{line}\n" for line in lines[:first])
    after = "\n".join(lines[first:])
    if id in markers.ids_in(before):
        return f"{before}[infold: {SAYS}]\n{after}"
    after = after.replace(f"\n[infold {id}: same as ", "\n[infold: same as ", 1)
    return f"{before}{markers.marker(id, SAYS)}\n{after}"
