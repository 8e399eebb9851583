"""Why a call failed, for the failures whose remedy is known. The output only picks a rule; it is never quoted."""

import re
from typing import NamedTuple

from infold.calls.shell import program_of
from infold.learn.finding import Reach, Rule
from infold.learn.quoting import code
from infold.learn.signature import head
from infold.learn.steps import Step


class _Cause(NamedTuple):
    """Its rule is for one client, since each has its own tools and picks its own shell."""

    topic: str
    pattern: str
    advice: str  # It may name the {tool}.
    reach: Reach = Reach.PROJECT


_NO_MATCHES = r"(?m)^(?:\(eval\)|zsh)(?::\d+)?: no matches found: (.+)"
_OF_TOOLS = (
    _Cause(
        "agent-limit",
        r"agent (?:thread )?limit reached",
        "{tool} fails while too many subagents are open: close each one as soon as you have its report.",
    ),
    _Cause(
        "unread-edit",
        r"has not been read yet|must read (?:the )?file|has been modified since",
        "{tool} refuses a file that the read tool has not shown since it last changed (`cat` does not count): "
        "read the lines first.",
        Reach.GENERAL,
    ),
    _Cause(
        "ambiguous-edit",
        r"Found \d+ matches|[Mm]ultiple (?:matches|occurrences)|expected \d+ occurrences? but found",
        "{tool} needs text that occurs once: include the neighbouring lines, or ask it to replace all.",
        Reach.GENERAL,
    ),
    _Cause(
        "stale-edit",
        r"String to replace not found|Failed to find (?:expected lines|context)|0 occurrences found|oldString not found"
        r"|could not find (?:the string|oldString|the exact)|did not appear verbatim",
        "{tool} needs the file's exact current text: copy it from a fresh read of those lines, not from memory, "
        "above all after earlier edits or a formatter.",
        Reach.GENERAL,
    ),
)
_OF_SHELLS = (
    _Cause(
        "glob",
        _NO_MATCHES,
        "The shell is zsh, where a glob that matches nothing aborts the command: quote patterns and URLs "
        "(`--include='*.ext'`), and look for files that may not exist with `find`.",
    ),
    _Cause(
        "unparsed",
        r"^Command rejected because it could not be parsed|^Command substitution .{0,40}not allowed",
        "{tool} rejects commands with groups or substitutions: send plain commands, one to a call.",
    ),
    _Cause(
        "here-document",
        r"here-document at line \d+ delimited by end-of-file",
        "Here-documents break in {tool}: create files with the file-writing tool.",
    ),
)
_TOO_LARGE = re.compile(r"(?i)exceeds (?:the )?max|(?:file|content) (?:is )?too (?:large|big)")
_NOT_FOUND = re.compile(
    r"(?m)([\w.+-]{1,60}): (?:command )?not found\r?$|command not found: ([\w.+-]+)|'([\w.+-]+)' is not recognized"
)
_UNKNOWN_OPTION = re.compile(
    r"(?i)(?:(?:unknown|unrecognized|invalid|illegal|unexpected|no such) (?:\w+ )?(?:option|flag|argument|field)s?"
    r"|flag provided but not defined)\W{1,6}(\w[\w-]{0,40})"
)
MISSING_PATH = re.compile(r"(?i)no such file|does not exist|(?:file|path|directory) not found|ENOENT|cannot find path")
MISUSE = re.compile(
    r"(?im)(?:unknown|unrecognized|invalid|illegal|unexpected|no such|unsupported) (?:\w+ )?"
    r"(?:option|flag|argument|command|subcommand|field|choice|task)|^usage:|flag provided but not defined"
    r"|missing script|no rule to make target|no module named|cannot find module|externally.managed"
    r"|could not determine which|not found\r?$|command not found|is not recognized|exec format error"
)
_ENDS = 1500  # A cause is stated at the start or the end of the output.


def complaint(step: Step) -> str:
    text = step.body if step.command else step.result
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"


def lines_with(pattern: re.Pattern[str], step: Step) -> str:
    return "\n".join(line for line in complaint(step).split("\n") if pattern.search(line))


def partly_failed(step: Step) -> bool:
    """Whether the shell rejected one of the call's own commands, though the script went on and ended well."""
    if not step.command:
        return False
    globs = re.findall(_NO_MATCHES, complaint(step))
    # The shell has expanded `~` and variables, so only a glob's last part is as the agent wrote it.
    return bool(missing_program(step)) or any(glob.rpartition("/")[2] in step.command for glob in globs)


def known_rule(step: Step) -> Rule | None:
    """The rule for a failed call whose message says all that is needed."""
    said = complaint(step)
    if step.read and _TOO_LARGE.search(said[:400]):
        return too_large(step.read[0])
    candidates: list[_Cause] = []
    if step.changed or not (step.command or step.read):
        candidates += _OF_TOOLS
    if step.command:
        candidates += _OF_SHELLS
    cause = next((cause for cause in candidates if re.search(cause.pattern, said)), None)
    if not cause:
        return None
    tool = step.call.name.removeprefix("Multi")  # MultiEdit fails as Edit does.
    subject = tool if "{tool}" in cause.advice else ""
    return Rule(cause.topic, subject, cause.advice.format(tool=code(tool)), one_client=True, reach=cause.reach)


def too_large(path: str) -> Rule:
    text = f"{code(path)} is too large to read whole: search it first, then read a range (offset and limit)."
    return Rule("too-large", path, text, reach=Reach.TASK)


def missing_program(step: Step) -> str:
    """The program of the call that the shell could not find, if any."""
    said = complaint(step)
    if "not found" not in said and "not recognized" not in said:  # Most results are spared the slow pattern.
        return ""
    named = {name for found in _NOT_FOUND.findall(said) for name in found}
    programs = (program_of(words[0]) for words in step.commands)
    return next((program for program in programs if program in named), "")


def unknown_option(step: Step) -> Rule | None:
    """The rule for a flag or a field of the call that its program says it does not have."""
    said = _UNKNOWN_OPTION.search(complaint(step))
    if not said:
        return None
    for words in step.commands:
        name = head(words)
        pieces = [piece for word in words[1:] for piece in re.split("[,=]", word)]
        for piece in pieces:
            if piece.lstrip("-") == said[1] and piece not in name.split():
                text = f"{code(name)} does not accept {code(piece)} here: leave it out, or check `--help` first."
                return Rule("option", f"{name} {piece}", text)
    return None


def not_installed(program: str) -> Rule:
    text = f"{code(program)} is not on the PATH here: do not call it; use what is installed, or ask the user for it."
    return Rule("command", program, text)
