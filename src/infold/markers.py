"""Ids and markers: the one place that writes them and the one place that reads them.

A marker is a line `[infold ID: what is not shown here]`. Its line numbers count the original's lines from 1,
split at line feeds only, and are what `unfold(ID, lines="A-B")` takes.
"""

import re
from hashlib import sha256

ID_LENGTH = 14  # 72 bits: a store of ten million originals has a one in 10^8 chance of any collision.
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_ID = rf"[0-9a-z]{{{ID_LENGTH}}}"
_MARKER = re.compile(rf"\[infold ({_ID}): ")
_UNFOLDED = re.compile(rf"\[infold ({_ID}): unfolded")
_UNKNOWN = re.compile(rf"\[infold ({_ID}): unknown id")


def id_of(original: str) -> str:
    number = int.from_bytes(sha256(original.encode(errors="surrogatepass")).digest()[:12])
    digits = []
    for _ in range(ID_LENGTH):
        number, digit = divmod(number, len(_DIGITS))
        digits.append(_DIGITS[digit])
    return "".join(digits)


def id_from(given: str) -> str:
    """The id in what a model or a person passed to unfold, or "" if there is none."""
    found = re.search(rf"\b{_ID}\b", given[:200].lower())
    return found[0] if found else ""


def marker(id: str, says: str) -> str:
    """`says` tells the model what is not shown there. It must not start with "unfolded" or "unknown id"."""
    return f"[infold {id}: {says}]"


def span(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first}-{last}"


def gap(id: str, first: int, last: int, what: str = "") -> str:
    """The marker that stands in for omitted lines, such as `gap(id, 4, 90, "87 passing tests")`."""
    return marker(id, f"unfold {span(first, last)}" + (f" for {what}" if what else ""))


def short_gap(first: int, last: int, what: str = "") -> str:
    """A gap below a marker that has given the id, which would be most of each gap's tokens."""
    return f"[infold {span(first, last)}: {what}]" if what else f"[infold {span(first, last)}]"


def unfolded(id: str, what: str) -> str:
    """The first line of what the unfold tool returns."""
    return marker(id, f"unfolded {what}")


def unknown(id: str) -> str:
    return marker(id, "unknown id. It has expired or is in another store. Do not retry; run the original call again")


def defused(quoted: str) -> str:
    """Someone else's text, changed so that it cannot pass for one of infold's own notes, which open with "[infold:"."""
    return quoted.replace("[infold:", "[infold")


def ids_in(text: str) -> list[str]:
    """The ids of the markers in a text, once each, under any wrapper. Only the store knows if they are ours."""
    return list(dict.fromkeys(_MARKER.findall(text)))


def unfolded_ids(text: str) -> list[str]:
    return _UNFOLDED.findall(text)


def unknown_ids(text: str) -> list[str]:
    return _UNKNOWN.findall(text)
