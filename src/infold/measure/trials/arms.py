"""Reads `--arm NAME=OPTIONS`. An arm is one way of running the agent, and the first is the baseline.

NAME=untouched                    no infold
NAME=--mode append                `infold wrap`, with these options or with none
NAME=http://127.0.0.1:8787        another proxy, which is already running
NAME=PROGRAM {port} {upstream}    another proxy, which is started for each run
NAME=... -- --effort low          any of these, with more arguments for the agent
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from infold.errors import InfoldError
from infold.phrasing import words_of

Kind = Literal["untouched", "infold", "url", "program"]

UNTOUCHED, INFOLD = "untouched", "infold"
_NAME = re.compile(r"\w[\w.+-]{0,39}")
_SECRETS = re.compile(
    r"""(?<=://)[^/@\s]*@           # A URL's user and password,
    | (?<=/t/)[\w.~-]{16,}          # an access token in its path,
    | (?<=[\w/])\?\w+=[^\s"']*      # its query,
    | (?:(?<=KEY=)|(?<=TOKEN=))\S+  # and a key that is given as a variable or an option.""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Arm:
    name: str
    kind: Kind
    options: tuple[str, ...] = ()  # Those of `infold wrap`, or the URL, or the other proxy's command.
    agent_arguments: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        lead = {"untouched": ["no infold"], "infold": ["infold wrap"]}.get(self.kind, [])
        words = [*lead, *self.options]
        if self.agent_arguments:
            words += ["--", *self.agent_arguments]
        return without_secrets(" ".join(words))


def without_secrets(command: str) -> str:
    """For reports, which are passed around."""
    return _SECRETS.sub("", command)


def parse_all(given: Sequence[str]) -> list[Arm]:
    """A single arm is compared with the untouched agent."""
    arms = [parse(text) for text in given]
    if not arms:
        arms = [parse(UNTOUCHED), parse(INFOLD)]
    elif arms == [parse(UNTOUCHED)]:
        arms.append(parse(INFOLD))
    elif len(arms) == 1:
        arms.insert(0, parse(UNTOUCHED))
    names = [arm.name for arm in arms]
    for name in names:
        if names.count(name) > 1:
            raise InfoldError(f"--arm: two arms are named {name!r}")
    return arms


def parse(text: str) -> Arm:
    name, equals, rest = text.partition("=")
    name = name.strip()
    if not _NAME.fullmatch(name) or not (equals or name in (UNTOUCHED, INFOLD)):
        raise InfoldError(
            "--arm: expected NAME=OPTIONS, as in 'append=--mode append'. "
            "A name has up to 40 letters, digits and the signs _ . + -"
        )
    try:
        options, agent_arguments = _split_at_dashes(words_of(rest))
    except ValueError as error:
        raise InfoldError(f"--arm {name}: {str(error).lower()}") from None
    if not options and name == UNTOUCHED:
        options = (UNTOUCHED,)
    if options[:1] == (INFOLD,) and not _has_placeholder(options, "{port}"):
        options = options[1:]
    kind = _kind(name, options)
    return Arm(name, kind, () if kind == "untouched" else options, agent_arguments)


def _split_at_dashes(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    if "--" not in words:
        return tuple(words), ()
    at = words.index("--")
    return tuple(words[:at]), tuple(words[at + 1 :])


def _kind(name: str, options: tuple[str, ...]) -> Kind:
    if not options or options[0].startswith("-"):
        return "infold"
    if _has_placeholder(options, "{port}") and _has_placeholder(options, "{upstream}"):
        return "program"
    if options == (UNTOUCHED,):
        return "untouched"
    if len(options) == 1 and options[0].startswith(("http://", "https://")):
        return "url"
    raise InfoldError(
        f"--arm {name}: expected options of `infold wrap`, the word untouched, a proxy's URL, or a proxy's command "
        "with {port} and {upstream} in it. Arguments for the agent follow --"
    )


def _has_placeholder(words: tuple[str, ...], placeholder: str) -> bool:
    return any(placeholder in word for word in words)
