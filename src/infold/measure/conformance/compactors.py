"""The compactors that the kit can run: its own four, and the three ways to bring yours."""

import importlib
import inspect
import json
import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from infold.compaction import conversation
from infold.compaction.conversation import Message, size
from infold.compaction.fitting import compacted
from infold.errors import InfoldError
from infold.live import Model

Compactor = Callable[[list[Message], int], Any]  # Messages and a budget in; messages, or a summary's text, out.

_SPEC = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<name>[A-Za-z_][\w.]*)")
_SHELL_TIMEOUT = 600
_SUMMARISE = "Summarise the conversation above in at most {} words, so that the work can go on from your summary alone."


def truncation(messages: list[Message], budget: int) -> list[Message]:
    """Keeps the newest steps that fit."""
    kept: list[Message] = []
    opening = [{"role": "user", "content": "(Earlier messages were dropped.)"}]
    budget -= size(opening)
    for step in reversed(conversation.groups(messages)):
        budget -= size(step)
        if budget < 0:
            return [*opening, *kept]
        kept[:0] = step
    return kept


def summary(messages: list[Message], budget: int) -> list[Message]:
    """A naive summary: the first few words of each thing said, whoever said it."""
    gists = [" ".join(line.split()[:7]) for line in _lines_of(messages)]
    return _fitted([gist for gist in gists if gist], budget, lambda lines: lines[::2] if len(lines) > 1 else [])


def checklist(messages: list[Message], budget: int) -> list[Message]:
    """The reference: carries each short line from the user forward in a list, and drops the oldest when it must."""
    said = _lines_of([message for message in messages if message["role"] == "user"])
    lines = [line.removeprefix("- ") for line in said if 0 < len(line) <= 300]
    return _fitted([f"- {line}" for line in dict.fromkeys(lines)], budget, lambda lines: lines[1 + len(lines) // 50 :])


def _lines_of(messages: list[Message]) -> list[str]:
    texts = [text for message in messages for text in conversation.texts(message)]
    return [line for text in texts for line in text.split("\n")]


def infold(messages: list[Message], budget: int) -> list[Message]:
    """infold's own, without a store: the probes give no credit for what is behind a marker."""
    return compacted(messages, budget).messages


BUILT_IN: dict[str, Compactor] = {
    "truncation": truncation,
    "summary": summary,
    "checklist": checklist,
    "infold": infold,
}


def resolve(spec: str | Callable[..., Any], model: str = "", key: str = "") -> tuple[str, Compactor]:
    """A name and a compactor for a built-in's name, a URL, `module:object`, a shell command or a callable."""
    if not isinstance(spec, str):
        return getattr(spec, "__name__", type(spec).__name__), _adapted(spec)
    if spec in BUILT_IN:
        return spec, BUILT_IN[spec]
    if spec.startswith(("http://", "https://")):
        return model or spec, _summariser(Model(spec, model, key))
    if (match := _SPEC.fullmatch(spec)) and (" " not in spec or Path(match["module"]).is_file()):
        return spec, _adapted(_imported(match["module"], match["name"]))
    if re.fullmatch(r"[\w-]*", spec) and not shutil.which(spec):
        raise InfoldError(f"{spec!r} is not a command, and the built-in compactors are {', '.join(BUILT_IN)}")
    return spec, _shell(spec)


def _fitted(lines: list[str], budget: int, fewer: Callable[[list[str]], list[str]]) -> list[Message]:
    while lines and size([{"role": "user", "content": "\n".join(lines)}]) > budget:
        lines = fewer(lines)
    return [{"role": "user", "content": "\n".join(lines) or "(empty)"}]


def _imported(module: str, name: str) -> Any:
    here = str(Path.cwd())
    sys.path.insert(0, here)  # As `python -m` does, so that a module beside the user is found.
    try:
        names = runpy.run_path(module) if module.lower().endswith(".py") else vars(importlib.import_module(module))
        first, *others = name.split(".")
        outermost = names[first] if first in names else getattr(sys.modules.get(module), first)
        return reduce(getattr, others, outermost)
    except Exception as error:
        raise InfoldError(f"cannot load {module}:{name}: {type(error).__name__}: {error}") from error
    finally:
        with suppress(ValueError):  # The module may have changed the path too.
            sys.path.remove(here)


def _adapted(thing: Any) -> Compactor:
    """A function, a class or an object with a `compact` method. It is given `budget` if it takes one."""
    try:
        thing = thing() if inspect.isclass(thing) else thing
    except Exception as error:
        raise InfoldError(
            f"cannot make a {thing.__name__} with no arguments: {type(error).__name__}: {error}"
        ) from error
    function = getattr(thing, "compact", thing)
    if not callable(function):
        raise InfoldError(f"{thing!r} is not callable and has no `compact` method")
    parameters = inspect.signature(function).parameters
    if "budget" in parameters:
        return lambda messages, budget: function(messages, budget=budget)
    required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters.values())
    if required > 1:
        return lambda messages, budget: function(messages, budget)
    return lambda messages, budget: function(messages)


def _shell(command: str) -> Compactor:
    def run(messages: list[Message], budget: int) -> Any:
        sent = json.dumps({"messages": messages, "budget": budget}).encode()
        line = command.replace("{budget}", str(budget))
        done = subprocess.run(line, shell=True, input=sent, capture_output=True, timeout=_SHELL_TIMEOUT, check=False)
        if done.returncode:
            raise InfoldError(f"exit code {done.returncode}: {done.stderr.decode(errors='replace').strip()[-300:]}")
        try:
            return json.loads(done.stdout)
        except ValueError as error:
            raise InfoldError(f'it must print {{"messages": [...]}}, but printed {done.stdout[:80]!r}') from error

    return run


def _summariser(model: Model) -> Compactor:
    def run(messages: list[Message], budget: int) -> str:
        return model.ask(f"{conversation.transcript(messages)}\n\n{_SUMMARISE.format(budget // 2)}", budget * 4 // 5)

    return run
