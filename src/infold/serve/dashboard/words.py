"""How figures, decisions and other people's text are spelled, in a page and in a terminal alike."""

from datetime import datetime

from infold.measure.money import money
from infold.measure.stats import Amount
from infold.policy.ledger import Act, Row

TIERS = {"read": "Cache reads", "write": "First writes", "input": "Uncached input", "output": "Output"}
REWRITES = {
    "pause": "Rewrites after a pause",
    "client": "Rewrites by the client",
    "model": "Rewrites for another model",
    "infold": "Rewrites by infold's ageing",
    "unknown": "Rewrites of unknown cause",
}
NO_ORIGINAL = "The original is not in the store. Only results that were folded are kept, and only until they expire."
NO_PIN = "No view is stored. It has expired, or it came from a hook or from `infold fold`, which keep none."


def visible(text: str) -> str:
    """Spells out what a terminal would obey or a reader could not see: escape codes, overrides, lone surrogates."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def lines(text: str) -> list[str]:
    """Numbered as markers number them."""
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]


def short(number: float) -> str:
    for size, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(number) >= size * 0.9995:
            return f"{number / size:.3g}{letter}"
    return str(round(number))


def amount(value: Amount, unit: str = "dollars") -> str:
    """Falls back on weighted tokens where no price is known."""
    if unit == "dollars" and value.dollars is not None:
        return money(round(value.dollars, 4) or 0)
    return "unknown" if value.weighted is None else f"{short(value.weighted)} wt"


def percent(share: float | None) -> str:
    return "–" if share is None else f"{round(share, 3) or 0:.1%}"


def when(time: float, form: str = "%b %d, %H:%M") -> str:
    return datetime.fromtimestamp(time).strftime(form)


def verdict(act: Act) -> str:
    if act.aged:
        return "aged"
    return "unchanged" if act.after >= act.before else "omits" if act.omits else "lossless"


def reason(act: Act, row: Row | None) -> str:
    """What `verdict` leaves to say."""
    if act.aged:
        return row.gate.removeprefix("aged: ") if row else ""
    if act.after < act.before and act.folders:
        return f"folded as {', '.join(act.folders)}"
    return act.reason


def notes(row: Row) -> list[str]:
    """What was unusual about a request."""
    said = {
        f"Unfolded a result of {', '.join(name or 'a tool' for name in row.fetched)}": bool(row.fetched),
        "A keep-warm call": row.purpose == "keep-warm",
        "Held out": row.held_out,
        f"Status {row.status}": row.status >= 300,
        "No usage reported": row.usage is None and row.status < 300,
    }
    miss = [f"{REWRITES[row.miss.cause]}: {row.miss.tokens:,} tokens ({row.miss.where})"] if row.miss else []
    return miss + [note for note, holds in said.items() if holds]
