"""Short forms of long texts. Each shows with "…" where it left something out."""

import re

_SENTENCE_BREAK = re.compile(r"(?<!\d)[.!?:]\s+|[。！？]|\n+")


def line(text: str, most: int) -> str:
    """The text on one line of at most `most` characters. Both ends stay, since a path or a verdict is at the end."""
    if len(text) > 8 * most:
        text = f"{text[: 4 * most]} … {text[-4 * most :]}"
    flat = " ".join(text.split())
    if len(flat) <= most:
        return flat
    tail = most // 3
    return f"{flat[: most - tail - 1]}…{flat[-tail:]}"


def ends(text: str, opening: int, closing: int) -> str:
    """About so many characters from each end of some prose, cut between sentences where that loses little."""
    text = text.strip()
    if len(text) <= 1.25 * (opening + closing):
        return text
    head = text[:opening]
    breaks = [found.end() for found in _SENTENCE_BREAK.finditer(head, opening // 2)]
    head = head[: breaks[-1]] if breaks else head.rsplit(" ", 1)[0]
    tail = text[-closing:]
    first_break = _SENTENCE_BREAK.search(tail, 0, closing // 2)
    tail = tail[first_break.end() :] if first_break else tail.split(" ", 1)[-1]
    return f"{_unfenced(head).rstrip()} […] {_unfenced(tail).lstrip()}"


def _unfenced(part: str) -> str:
    """A code fence whose partner was cut would turn all that follows into code."""
    return part.replace("```", "") if part.count("```") % 2 else part
