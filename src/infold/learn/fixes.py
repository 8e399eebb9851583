"""What worked after a call failed or was refused: another path, or nearly the same command.

A tool's output can talk an agent into its next call. So a fix must be a small change, and one that only mends.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import PureWindowsPath  # It splits at both kinds of slash.

from infold.learn import causes, signature
from infold.learn.finding import Reach, Rule
from infold.learn.polling import processes
from infold.learn.quoting import code, joined
from infold.learn.signature import Words
from infold.learn.steps import Step

_SOON = 12  # Messages, or six replies, within which a fix must follow. After that, the agent has moved on.
_MOST_CHANGED = 4  # Words.
_MOST_WORDS = 60  # In a command that is compared with another.
_MOST_COMMANDS = 8  # Of a script.
_UNSAFE = re.compile(
    r"""(?ix) :// | [|`<>] | \$\( | (?<![\w./-]) (?:sudo|su|doas|rm|curl|wget|ssh|scp|nc|eval|chmod|sh|bash|dd|LD_\w+
    |-f|-k|-c|-e|--force\S*|--hard|--no-verify|--insecure|--break-system-packages|--no-sandbox|--danger\S*|--yolo)
    (?![\w.-]) | \.ssh|\.aws|\.env\b|credential|secret|id_rsa|proxy|index-url|registry"""
)
# Programs and words that look into a failure or remove its cause, rather than do the job another way.
_INQUIRIES = signature.LOOKS - {"grep", "rg"} | {"command", "type", "man"}
_NO_FIX = {"--help", "-h", "install", "which", "where", "whereis"}
_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/folders)/")  # Gone by the next conversation.
_SET_UP = re.compile(r"(?:(?:cd|source|\.) [\w./~-]+ ?(?:&&|;) ?|[A-Z_]+=[\w./:,~-]* ){1,3}")


@dataclass(frozen=True, slots=True)
class _Change:
    """How one command differs from another."""

    old: Words
    new: Words
    gone: list[str]
    added: list[str]
    end: int  # The index in `old` after the last word that changed.

    @classmethod
    def between(cls, old: Words, new: Words) -> "_Change":
        gone: list[str] = []
        added: list[str] = []
        end = 0
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        for kind, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            if kind != "equal":
                gone += old[old_start:old_stop]
                added += new[new_start:new_stop]
                end = old_stop
        return cls(old, new, gone, added, end)

    @property
    def is_small_and_safe(self) -> bool:
        if max(len(self.gone), len(self.added)) > _MOST_CHANGED:
            return False
        return not _UNSAFE.search(" ".join(self.added)) and not any(" " in word for word in self.added)

    def shown(self, least: int) -> tuple[str, str]:
        """Both commands up to the last change, or to `least` words of the old one. The rest is no part of a lesson."""
        rest = max(len(self.old) - max(self.end, least), 0)
        return joined(self.old[: len(self.old) - rest]), joined(self.new[: len(self.new) - rest])


def rule_from_fix(step: Step, later: Sequence[Step]) -> Rule | None:
    """`later` holds the steps that follow the one that failed or was refused."""
    soon = takewhile(lambda other: other.at <= step.at + _SOON, later)
    near = [other for other in soon if other.at > step.at]
    lacks_path = not step.refused and causes.MISSING_PATH.search(causes.complaint(step))
    if lacks_path and (rule := _right_path(step, near)):
        return rule
    if not step.command:
        return None
    for other in near:
        if other.worked and other.signature == step.signature:
            break  # The command was right all along.
        rule = _set_up(step, other) or _right_command(step, other)
        if rule and _did_better(other, step, later):
            is_outdated = any(_works_without_remedy(after, rule) for after in later)
            return replace(rule, proven=False, reach=Reach.UNSURE) if is_outdated else rule
        if other.changes_state and not step.refused:
            break
    return None


def _did_better(other: Step, step: Step, later: Sequence[Step]) -> bool:
    if not other.worked or causes.missing_program(other):
        return False
    if causes.missing_program(step):
        return True  # The program has been found, whatever came of running it.
    # A command that outlasts its call fails only in a later check.
    return not any(process.start is other and process.polls[-1].failed for process in processes(later))


def _works_without_remedy(step: Step, rule: Rule) -> bool:
    """Then the cause was mended, or lay elsewhere."""
    if not step.worked or causes.partly_failed(step):
        return False
    if rule.remedy and rule.remedy in (step.command or ""):
        return False
    return any(f"{joined(words)} ".startswith(f"{rule.subject} ") for words in step.commands)


def _right_path(step: Step, near: list[Step]) -> Rule | None:
    for wrong in _missing_paths(step):
        for other in near:
            if not other.worked:
                continue
            if _creates(other, wrong):
                break
            for right in _paths(other):
                if _stands_in(right, wrong, step):
                    text = f"{code(wrong)} does not exist: use {code(right)}."
                    return Rule("path", wrong, text, proven=True, reach=Reach.TASK)
    return None


def _paths(step: Step) -> list[str]:
    if step.command:
        words = [word for command in step.commands for word in command]
        return [word for word in words if re.search(r"/|\.\w", word) and not word.startswith("-")]
    folders = [value for key, value in step.call.arguments.items() if "path" in key and isinstance(value, str)]
    return [*step.read, *step.changed, *folders]


def _missing_paths(step: Step) -> list[str]:
    paths = [path for path in _paths(step) if not _TEMPORARY.match(path)]
    if not step.command:
        return paths
    said = causes.lines_with(causes.MISSING_PATH, step)
    return [path for path in paths if path in said]


def _creates(step: Step, path: str) -> bool:
    is_edit = not step.command and "content" not in step.call.arguments
    if is_edit or not step.changes_state:
        return False
    return any(PureWindowsPath(made).name == PureWindowsPath(path).name for made in _paths(step))


def _stands_in(right: str, wrong: str, step: Step) -> bool:
    is_after_cd = step.command and wrong.endswith(f"/{right}")  # The shell was in another folder.
    if is_after_cd or right in _paths(step) or _UNSAFE.search(right) or "*" in wrong + right:
        return False
    old, new = PureWindowsPath(wrong[:500]), PureWindowsPath(right[:500])
    if str(old) == str(new) or not old.name:
        return False
    if old.name.lower() == new.name.lower():
        is_absolute = bool(new.root) or right.startswith("~")
        is_spelt_out = is_absolute and new.parts[-len(old.parts) :] == old.parts
        return not is_spelt_out
    return old.parent == new.parent and SequenceMatcher(None, old.stem, new.stem).ratio() >= 0.7


def _set_up(step: Step, other: Step) -> Rule | None:
    """The same command, after a `cd`, an activation or a variable."""
    before = (other.command or "").strip().removesuffix((step.command or "").strip())
    if step.refused or step.name in signature.LOOKS or not _SET_UP.fullmatch(before) or _UNSAFE.search(before):
        return None
    right = before + step.name
    text = f"{code(step.name)} fails on its own here: run it as {code(right)}."
    return Rule("command", step.name, text, proven=True, remedy=right)


def _right_command(step: Step, other: Step) -> Rule | None:
    for change in _changes(step, other):
        if change.is_small_and_safe and _is_fix(change, step):
            return _replacement(change, step)
    return None


def _changes(step: Step, other: Step) -> Iterator[_Change]:
    """From each command that may be to blame, to each that may have taken its place."""
    for old in step.commands[:_MOST_COMMANDS]:
        if old in other.commands or not _is_blamed(old, step):
            continue
        for new in other.commands[:_MOST_COMMANDS]:
            if new not in step.commands and max(len(old), len(new)) < _MOST_WORDS:
                yield _Change.between(old, new)


def _is_blamed(words: Words, step: Step) -> bool:
    if len(step.commands) == 1 or causes.missing_program(step) == words[0]:
        return True
    name = signature.head(words)
    return " " in name and name in causes.complaint(step)


def _is_fix(change: _Change, step: Step) -> bool:
    """A test that fails and another that passes are not a mistake and its fix."""
    old, new = change.old, change.new
    new_words = set(new) - set(old)
    if new[0] in _INQUIRIES or new_words & _NO_FIX:
        return False
    misuse = causes.lines_with(causes.MISUSE, step)
    if old[0] != new[0]:
        is_wrapped = new[-len(old) :] == old
        was_rejected = step.refused or bool(misuse)
        return is_wrapped or (was_rejected and _does_same_job(old, new))
    if step.refused or not misuse:
        return False
    if signature.head(old).split()[:2] != signature.head(new).split()[:2] and causes.unknown_option(step):
        return False  # It gave up on that subcommand.
    if not change.gone:
        return any(word.startswith("-") or word == "run" for word in new_words)
    pieces = [piece for word in change.gone for piece in word.lstrip("-").split(",")]
    return any(len(piece) > 1 and piece in misuse for piece in pieces)


def _does_same_job(old: Words, new: Words) -> bool:
    """Whether another program has a like name, as `python3` has, or takes the same arguments."""
    if old[0] in new[0] or new[0] in old[0] or any(word.startswith(old[0]) for word in new[1:3]):
        return True
    arguments = old[1:]
    if not arguments or arguments[0] in ("--version", "-v", "-V"):
        return False
    return new[-len(arguments) :] == arguments


def _replacement(change: _Change, step: Step) -> Rule:
    program = change.old[0]
    if step.refused:
        least = 2
    elif program in change.new:
        least = len(signature.head(change.old).split())
    else:
        least = 1
    wrong, right = change.shown(least)
    narrower = ""
    if causes.missing_program(step) == program:  # Then every subcommand fails, and not only this one.
        narrower = wrong
        wrong, right = change.shown(1)

    topic, fault = "command", f"{code(wrong)} fails here"
    if step.refused:
        topic, fault = "refused", f"The user refused {code(wrong)}"
    advice = f"use {code(right)}" if right else "run commands without that prefix"
    return Rule(topic, wrong, f"{fault}: {advice}.", proven=True, remedy=right, former_subject=narrower)
