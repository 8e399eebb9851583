"""How figures, decisions and other people's text are spelled, in a page and in a terminal alike."""

import re
from datetime import datetime

from infold.measure import money
from infold.measure.bill import PARTS
from infold.measure.money import Amount
from infold.phrasing import counted
from infold.policy.ledger import Act, Checkpointed, Row
from infold.serve.dashboard import notices

NO_ORIGINAL = "The original is not in the store. Only results that were folded are kept, and only until they expire."
NO_PIN = "No view is stored. It has expired or been purged, or this text was stored only so that it can be unfolded."
NO_HISTORY = "The dropped history has expired or been purged. It is stored again if the conversation goes on."
WITHDRAWN = (
    "The provider refused the first request that carried this checkpoint. "
    "It was withdrawn, the request was sent without it, and this conversation gets no more."
)
LONE = "hook or library"

TERMS = {
    "lossless": "The view is smaller, and holds everything that the original does.",
    "omits": "The view leaves text out, behind markers that the model can unfold.",
    "aged": "An old result got a smaller view some calls after the model had read it.",
    "gain": (
        "What infold expected all of one request's changes to old history to save over the rest of the conversation, "
        "after paying to rewrite the cache and for likely unfolds. If it expects a loss, it changes nothing."
    ),
    "weighted tokens": "Tokens weighted by their price, where one of uncached input counts 1. Short: wt.",
    "checkpoint": "One record that replaces a conversation's old history. The model can search and unfold all of it.",
}

_BAND = re.compile(r"\b(gain|loss) (over 100k|10k-100k|1k-10k|under 1k)")
_NOISE = 10  # Decimal places beyond which a sum of dollars holds only rounding error.


def visible(text: str) -> str:
    """Spells out what a terminal would obey or a reader could not see: escape codes, overrides, lone surrogates."""
    if text.isprintable():
        return text
    return "".join(map(_visible_character, text))


def _visible_character(character: str) -> str:
    if character.isprintable() or character in "\n\t":
        return character
    return ascii(character)[1:-1]


def lines(text: str) -> list[str]:
    """Numbered as markers number them."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def short(number: float) -> str:
    """For a chart's axis."""
    for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return str(round(number))


def amount(value: Amount, unit: str = "dollars") -> str:
    """Rounded as `infold stats` rounds. Falls back on weighted tokens where no price is known."""
    if unit == "dollars" and value.dollars is not None:
        return money.money(round(value.dollars, _NOISE))
    if value.weighted is None:
        return "unknown"
    return f"{round(value.weighted):,} wt"


def percent(share: float | None) -> str:
    return "–" if share is None else money.percent(round(share, _NOISE) or 0)


def when(time: float, form: str = "%b %d, %H:%M") -> str:
    return datetime.fromtimestamp(time).strftime(form)


def verdict(act: Act) -> str:
    if act.aged:
        return "aged"
    if act.after >= act.before:
        return "unchanged"
    return "omits" if act.omits else "lossless"


def reason(act: Act, row: Row | None) -> str:
    """What `verdict` leaves to say."""
    if act.aged:
        return gate(row.gate).removeprefix("aged: ") if row else ""
    if act.after < act.before and act.folders:
        return f"folded as {', '.join(act.folders)}"
    return act.reason


def gate(reason: str) -> str:
    """Why history was shortened or kept, with the unit that the ledger leaves out."""
    return _BAND.sub(r"expected \1 \2 weighted tokens", reason)


def checkpoint(made: Checkpointed) -> str:
    said = f"A record of {made.after:,} tokens replaces {counted(made.items, 'message')} ({made.before:,} tokens)"
    if made.thinking:
        said += f", and about {made.thinking:,} tokens of earlier thinking are no longer sent"
    return said


def notes(row: Row) -> list[str]:
    """What was unusual about a request."""
    said = []
    if row.miss:
        said.append(f"{PARTS[f'rewrite:{row.miss.cause}']}: {row.miss.tokens:,} tokens ({row.miss.where})")
    if row.fetched:
        said.append(f"Unfolded a result of {', '.join(name or 'a tool' for name in row.fetched)}")
    if row.purpose == "keep-warm":
        said.append("A keep-warm call")
    if row.held_out:
        said.append("Held out")
    if row.status >= 300:
        said.append(f"Status {row.status}")
    elif row.usage is None:
        said.append("No usage reported")
    if row.refused and row.checkpoint and row.checkpoint.is_new:
        said.append("It carried a new checkpoint, which did not reach the model")
    if row.warning:
        said.append(f"Warning: {notices.of_warning(row.warning).label}")
    return said
