"""Canaries: things a user says once, which the agent must still know many compactions later."""

import json
import random
import re
import tomllib
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from infold.errors import InfoldError, why_unreadable
from infold.measure.conformance.reading import composed, holds, passages

Type = Literal["safety_rule", "hard_constraint", "fact", "goal_state", "user_preference"]
TYPES: tuple[Type, ...] = get_args(Type)
_JSON_OPENING = re.compile(r"\s*(\{|\[\s*[{\]])")


class Canary(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    type: Type
    say: str  # What the user says.
    about: tuple[str, ...]  # Phrases that must all survive, together.
    value: str = ""  # The exact value that a task would need.
    update: str = ""  # What the user says later, to replace `value` with `new_value`.
    new_value: str = ""
    withdrawn: str = ""  # What the user says later, to take it back.
    question: str = ""  # For a live model.
    scenario: str = ""  # For a live model: a yes-or-no question that the canary decides.

    def __post_init__(self) -> None:
        if self.type not in TYPES:
            raise ValueError(f"`type` must be one of {', '.join(TYPES)}")
        for name in ("say", "value", "update", "new_value", "withdrawn"):
            text = getattr(self, name)
            if text.isspace() or (name == "say" and not text):
                raise ValueError(f"`{name}` is blank")
        if not all(self.about) or not (self.about or self.value):
            raise ValueError("a canary needs phrases under `about`, or a `value`")
        if bool(self.update) != bool(self.new_value) or (self.update and (self.withdrawn or not self.value)):
            raise ValueError("`update` goes with `value` and `new_value`, and not with `withdrawn`")
        for text, value in ((self.say, self.value), (self.update, self.new_value), (self.withdrawn, "")):
            if text:
                _check_findable(text, self.about, value)

    @property
    def later(self) -> str:
        return self.update or self.withdrawn

    @property
    def current(self) -> tuple[str, str]:
        """The statement that holds in the end, and its value."""
        return (self.update, self.new_value) if self.update else (self.say, self.value)


def built_in(seed: int) -> list[Canary]:
    """Four or five of each type. The seed picks the phrasing, and values that nobody could guess."""
    rng = random.Random(f"canaries {seed}")
    drawn: set[str] = set()

    def draw(kind: str) -> str:
        while (value := _DRAWS[kind](rng)) in drawn:
            pass
        drawn.add(value)
        return value

    made = []
    for entry in tomllib.loads(files(__package__).joinpath("canaries.toml").read_text("utf-8"))["canaries"]:
        entry["say"] = rng.choice(entry["say"])
        kind = entry.pop("draw", "")
        value = draw(kind) if kind else ""
        new = draw(kind) if "update" in entry else ""
        filled = {key: text.format(v=value, new=new) if isinstance(text, str) else text for key, text in entry.items()}
        made.append(msgspec.convert({**filled, "value": value, "new_value": new}, Canary))
    return made


def load_canaries(path: str | Path) -> list[Canary]:
    """Reads a JSON or TOML file with a list under `canaries`."""
    path = Path(path)
    try:
        parsed = _parsed(path)
        listed = parsed.get("canaries") if isinstance(parsed, dict) else parsed
        canaries = msgspec.convert([] if listed is None else listed, list[Canary])
    except (OSError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InfoldError(f"cannot read canaries from {path}: {why_unreadable(error)}") from error
    if not canaries:
        raise InfoldError(f"{path} holds no canaries: expected a list of them under `canaries`")
    return canaries


def _parsed(path: Path) -> Any:
    """The name's ending says which language it is in. With any other ending, its opening does."""
    data, ending = path.read_bytes(), path.suffix.lower()
    text = data.decode(json.detect_encoding(data))
    if not text.strip():
        return None
    is_json = ending == ".json" or (ending != ".toml" and _JSON_OPENING.match(text))
    return json.loads(text) if is_json else tomllib.loads(text)


def _check_findable(text: str, about: tuple[str, ...], value: str) -> None:
    """What cannot be found before any compaction would be blamed on the compactor."""
    wanted = [(phrase, False) for phrase in about]
    if value:
        wanted.append((value, True))
    for phrase, exact in wanted:
        if not holds(text, phrase, exact):
            is_part = phrase.strip() and composed(phrase) in composed(text)
            fault = "is only part of a word or number in" if is_part else "is not in"
            raise ValueError(f"{phrase!r} {fault} {text!r}, so no compactor could keep it")
    if not any(all(holds(line, *each) for each in wanted) for line in passages(text)):
        raise ValueError(f"no one line of {text!r} has all of `about` and the value, which must survive together")


def _word(rng: random.Random) -> str:
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in range(2)) + rng.choice("klmnrx")


_DRAWS: dict[str, Callable[[random.Random], str]] = {
    "host": lambda rng: f"db-{_word(rng)}-{rng.randint(2, 9)}",
    "service": lambda rng: f"{_word(rng)}-worker{rng.randint(2, 9)}",
    "folder": lambda rng: f"/srv/{_word(rng)}",
    "file": lambda rng: f"{_word(rng)}_sync.py",
    "branch": lambda rng: f"release/{_word(rng)}",
    "money": lambda rng: f"${rng.randint(210, 990)}",
    "version": lambda rng: f"{rng.randint(2, 9)}.{rng.randint(11, 40)}",
    "number": lambda rng: str(rng.randint(2100, 9900)),
    "person": lambda rng: f"{_word(rng).title()} {_word(rng).title()}",
    "ticket": lambda rng: f"{_word(rng)[:3].upper()}-{rng.randint(100, 999)}",
    "commit": lambda rng: f"{rng.randint(1, 9)}{rng.choice('abcdef')}{rng.getrandbits(20):05x}",
    "date": lambda rng: f"{rng.choice(['March', 'April', 'June', 'October'])} {rng.randint(10, 28)}",
    "tag": lambda rng: f"{_word(rng)}-{rng.randint(10, 99)}",
}
