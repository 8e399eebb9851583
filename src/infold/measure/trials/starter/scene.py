"""What the starter tasks are made of."""

import gzip
import json
import os
import random
import re
import runpy
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Files = dict[str, str | bytes]
Judge = Callable[[Path], None]  # Raises `Wrong`.

PYTHON = "python" if os.name == "nt" else "python3"
ANSWER = "answer.txt"
NOUNS = (
    *("invoice", "parcel", "ticket", "voucher", "refund", "basket", "ledger", "payout", "coupon", "receipt"),
    *("permit", "bundle", "pallet", "tariff", "rebate", "quota", "lease", "claim", "shift", "route"),
)
VERBS = ("load", "merge", "price", "audit", "close", "split", "queue", "stamp")

_PRINTER = '''"""{about}"""

import gzip
import json
import sys
from pathlib import Path

outputs = json.loads(gzip.decompress((Path(__file__).parent / ".store" / "{name}.gz").read_bytes()))
asked = " ".join(sys.argv[1:])
if asked not in outputs:
    sys.exit("expected one of: " + ", ".join(map(repr, outputs)))
print(outputs[asked])
'''


class Wrong(Exception):
    """The task is not solved. The message says what is amiss."""


@dataclass(frozen=True)
class Scene:
    files: Files
    judge: Judge

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            file = folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())


@dataclass(frozen=True)
class Recipe:
    name: str
    prompts: tuple[str, ...]
    make: Callable[[random.Random], Scene]

    def scene(self, repeat: int) -> Scene:
        return self.make(random.Random(f"{self.name} {repeat}"))


def printer(name: str, about: str, outputs: Mapping[str, str]) -> Files:
    """A program that prints one of `outputs`, by its arguments. It stands for a service, so its data is packed."""
    return {f"{name}.py": _PRINTER.format(name=name, about=about), f".store/{name}.gz": packed(outputs)}


def packed(value: object) -> bytes:
    return gzip.compress(json.dumps(value).encode(), mtime=0)


def function_names(rng: random.Random, count: int) -> list[str]:
    return rng.sample([f"{verb}_{noun}" for verb in VERBS for noun in NOUNS], count)


def code_word(rng: random.Random) -> str:
    return f"{rng.getrandbits(28):07x}"


def text_of(folder: Path, name: str) -> str:
    """With the line ends and the byte order mark that an agent's tools may have given it taken off."""
    try:
        return (folder / name).read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        raise Wrong(f"there is no {name}") from None


def answer_is(*expected: str, in_any_order: bool = False) -> Judge:
    """The answer file holds these words and no others."""

    def judge(folder: Path) -> None:
        given = [word.strip(".") for word in re.findall(r"[\w./-]+", text_of(folder, ANSWER))]
        if _arranged(given, in_any_order) != _arranged(expected, in_any_order):
            raise Wrong(f"{ANSWER} should say {' '.join(expected)}, and says {' '.join(given)[:200]}")

    return judge


def files_are(expected: Mapping[str, str]) -> Judge:
    def judge(folder: Path) -> None:
        for name, text in expected.items():
            if text_of(folder, name).rstrip("\n") != text.rstrip("\n"):
                raise Wrong(f"{name} is not as it should be")

    return judge


def calls_give(name: str, cases: Collection[tuple[str, tuple[Any, ...], Any]]) -> Judge:
    """Each case is a function of the module, its arguments, and its right result."""

    def judge(folder: Path) -> None:
        try:
            module = runpy.run_path(str(folder / name))
            results = [module[function](*arguments) for function, arguments, _ in cases]
        except Exception as error:  # noqa: BLE001 (the agent's code may raise anything)
            raise Wrong(f"{name} fails with {error!r}") from None
        for (function, arguments, expected), result in zip(cases, results, strict=True):
            if result != expected:
                raise Wrong(f"{function} of {arguments} gives {result!r}, not {expected!r}")

    return judge


def _arranged(words: Collection[str], in_any_order: bool) -> list[str]:
    return sorted(words) if in_any_order else list(words)
