"""What worked after a call failed or was refused: another path, or nearly the same command.

A tool's output can talk an agent into its next call. So a fix must be a small change, and one that only mends.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import PureWindowsPath  # It splits at both kinds of slash.

from infold.learn import causes, signature
from infold.learn.finding import Reach, Rule
from infold.learn.quoting import code, joined
from infold.learn.steps import Step

_REACH = 12  # Messages, so six replies. Later than that, the agent has moved on.
_MOST_CHANGED = 4  # Words.
_UNSAFE = re.compile(
    r"""(?ix) :// | [|`<>] | \$\( | (?<![\w./-]) (?:sudo|su|doas|rm|curl|wget|ssh|scp|nc|eval|chmod|sh|bash|dd|LD_\w+
    |-f|-k|-c|-e|--force\S*|--hard|--no-verify|--insecure|--break-system-packages|--no-sandbox|--danger\S*|--yolo)
    (?![\w.-]) | \.ssh|\.aws|\.env\b|credential|secret|id_rsa|proxy|index-url|registry"""
)
_NO_FIX = {"--help", "-h", "install", "which", "where", "whereis"}
_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/folders)/")  # Gone by the next conversation.
_SET_UP = re.compile(r"(?:(?:cd|source|\.) [\w./~-]+ ?(?:&&|;) ?|[A-Z_]+=[\w./:,~-]* ){1,3}")


def rule_from_fix(step: Step, later: Sequence[Step]) -> Rule | None:
    """`later` holds the steps that follow the one that failed or was refused."""
    near = [other for other in takewhile(lambda other: other.at <= step.at + _REACH, later) if other.at > step.at]
    if not step.refused and causes.MISSING_PATH.search(causes.complaint(step)) and (rule := _right_path(step, near)):
        return rule
    for other in near if step.command else ():
        if other.worked and other.signature == step.signature:
            break  # The command was right all along.
        if other.worked and other.command and (rule := _set_up(step, other) or _right_command(step, other)):
            return rule
        if other.changes_state and not step.refused:
            break
    return None


def _paths(step: Step) -> list[str]:
    if step.command:
        return [word for words in step.commands for word in words if re.search(r"/|\.\w", word) and word[0] != "-"]
    folders = [value for key, value in step.call.arguments.items() if "path" in key and isinstance(value, str)]
    return [*step.read, *step.changed, *folders]


def _right_path(step: Step, near: list[Step]) -> Rule | None:
    text = causes.complaint(step)
    missing = "\n".join(line for line in text.split("\n") if causes.MISSING_PATH.search(line))
    for wrong in (
        path for path in _paths(step) if (not step.command or path in missing) and not _TEMPORARY.match(path)
    ):
        for other in (other for other in near if other.worked):
            if any(PureWindowsPath(path).name == PureWindowsPath(wrong).name for path in _created(other)):
                break
            for right in _paths(other):
                is_after_cd = step.command and wrong.endswith(f"/{right}")  # The shell was in another folder.
                if right not in _paths(step) and _is_meant(wrong, right) and not (is_after_cd or _UNSAFE.search(right)):
                    text = f"{code(wrong)} does not exist: use {code(right)}."
                    return Rule("path", wrong, text, proven=True, reach="task")
    return None


def _created(step: Step) -> list[str]:
    is_edit = not step.command and "content" not in step.call.arguments
    return _paths(step) if step.changes_state and not is_edit else []


def _is_meant(wrong: str, right: str) -> bool:
    old, new = PureWindowsPath(wrong[:500]), PureWindowsPath(right[:500])
    if str(old) == str(new) or not old.name or "*" in wrong + right:
        return False
    if old.name.lower() == new.name.lower():
        return new.parts[-len(old.parts) :] != old.parts or not (new.root or right[0] == "~")
    is_alike = old.stem == new.stem or SequenceMatcher(None, old.stem, new.stem).ratio() >= 0.7
    return old.parent == new.parent and is_alike


def _set_up(step: Step, other: Step) -> Rule | None:
    """The same command, after a `cd`, an activation or a variable."""
    before = (other.command or "").strip().removesuffix((step.command or "").strip())
    if step.refused or step.name in signature.LOOKS or not _SET_UP.fullmatch(before) or _UNSAFE.search(before):
        return None
    text = f"{code(step.name)} fails on its own here: run it as {code(before + step.name)}."
    # A shell that was in the wrong folder says little about the next one.
    return Rule("command", step.name, text, proven=True, reach="habit" if before.startswith("cd ") else "fact")


def _right_command(step: Step, other: Step) -> Rule | None:
    for old, new in _rewritten(step, other):
        changes = [op for op in SequenceMatcher(None, old, new, autojunk=False).get_opcodes() if op[0] != "equal"]
        gone = [word for _, start, stop, _, _ in changes for word in old[start:stop]]
        added = [word for _, _, _, start, stop in changes for word in new[start:stop]]
        if max(len(gone), len(added)) > _MOST_CHANGED or _UNSAFE.search(" ".join(added)):
            continue
        if _is_fix(step, old, new, gone) and not any(" " in word for word in added):
            # The words after the last change are this call's own, and no part of the lesson.
            named = 2 if step.refused else len(signature.head(old).split()) if old[0] in new else 1
            same = max(len(old) - max(changes[-1][2], named), 0)
            wrong, right = joined(old[: len(old) - same]), joined(new[: len(new) - same])
            is_another_program = old[0] != new[0]
            return _replacement(wrong, right, step.refused, "fact" if is_another_program else "habit")
    return None


def _replacement(wrong: str, right: str, was_refused: bool, reach: Reach) -> Rule:
    """`right` is empty if the fix was to drop a prefix."""
    fault = f"The user refused {code(wrong)}" if was_refused else f"{code(wrong)} fails here"
    advice = f"use {code(right)}" if right else "run commands without that prefix"
    return Rule("refused" if was_refused else "command", wrong, f"{fault}: {advice}.", proven=True, reach=reach)


def _rewritten(step: Step, other: Step) -> Iterator[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Pairs of a command that may be to blame and one that may have taken its place."""
    text = causes.complaint(step)
    for old in step.commands[:8]:
        is_blamed = (
            len(step.commands) == 1
            or causes.missing_program(step) == old[0]
            or (" " in signature.head(old) and signature.head(old) in text)
        )
        for new in other.commands[:8] if is_blamed and old not in other.commands else ():
            if new not in step.commands and max(len(old), len(new)) < 60:
                yield old, new


def _is_fix(step: Step, old: tuple[str, ...], new: tuple[str, ...], gone: list[str]) -> bool:
    """A test that fails and another that passes are not a mistake and its fix."""
    text = causes.complaint(step)
    if new[0] in (*signature.LOOKS - {"grep", "rg"}, "command", "type", "man") or _NO_FIX & (set(new) - set(old)):
        return False  # It is looking into the failure, or removing its cause.
    if old[0] != new[0]:
        is_wrapped = new[-len(old) :] == old
        is_alike = old[0] in new[0] or new[0] in old[0] or any(word.startswith(old[0]) for word in new[1:3])
        same_job = len(old) > 1 and old[1:] == new[1 - len(old) :] and old[1] not in ("--version", "-v", "-V")
        return is_wrapped or ((is_alike or same_job) and (step.refused or bool(causes.MISUSE.search(text))))
    if step.refused or not causes.MISUSE.search(text):
        return False
    if signature.head(old).split()[:2] != signature.head(new).split()[:2] and causes.unknown_option(step):
        return False  # It gave up on that subcommand.
    if not gone:
        return any(word.startswith("-") or word == "run" for word in set(new) - set(old))
    lines = "\n".join(line for line in text.split("\n") if causes.MISUSE.search(line))
    return any(len(piece) > 1 and piece in lines for word in gone for piece in word.lstrip("-").split(","))
