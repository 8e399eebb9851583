"""Why a call failed, for the failures whose remedy is known. The output only picks a rule; it is never quoted."""

import re

from infold.calls.shell import program_of
from infold.learn.finding import Reach, Rule
from infold.learn.quoting import code
from infold.learn.signature import head
from infold.learn.steps import Step

_TOOLS = (
    (
        "agent-limit",
        r"agent (?:thread )?limit reached",
        "{tool} fails while too many subagents are open: close each one as soon as you have its report.",
    ),
    (
        "unread-edit",
        r"has not been read yet|must read (?:the )?file|has been modified since",
        "{tool} refuses a file that the read tool has not shown since it last changed (`cat` does not count): "
        "read the lines first.",
    ),
    (
        "ambiguous-edit",
        r"Found \d+ matches|[Mm]ultiple (?:matches|occurrences)|expected \d+ occurrences? but found",
        "{tool} needs text that occurs once: include the neighbouring lines, or ask it to replace all.",
    ),
    (
        "stale-edit",
        r"String to replace not found|Failed to find (?:expected lines|context)|0 occurrences found|oldString not found"
        r"|could not find (?:the string|oldString|the exact)|did not appear verbatim",
        "{tool} needs the file's exact current text: copy it from a fresh read of those lines, not from memory, "
        "above all after earlier edits or a formatter.",
    ),
)
_SHELL = (
    (
        "glob",
        r"(?m)^(?:\(eval\)|zsh)(?::\d+)?: no matches found",
        "The shell is zsh, where a glob that matches nothing aborts the command: quote patterns and URLs "
        "(`--include='*.ext'`), and look for files that may not exist with `find`.",
    ),
    (
        "unparsed",
        r"^Command rejected because it could not be parsed|^Command substitution .{0,40}not allowed",
        "{tool} rejects commands with groups or substitutions: send plain commands, one to a call.",
    ),
    (
        "here-document",
        r"here-document at line \d+ delimited by end-of-file",
        "Here-documents break in {tool}: create files with the file-writing tool.",
    ),
)
_REACH: dict[str, Reach] = {
    "unread-edit": "general",
    "ambiguous-edit": "general",
    "stale-edit": "general",
    "glob": "fact",
    "unparsed": "fact",
}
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


def known_rule(step: Step) -> Rule | None:
    """The rule for a failed call whose message says all that is needed."""
    text, tool = complaint(step), step.call.name.removeprefix("Multi")  # MultiEdit fails as Edit does.
    if step.read and _TOO_LARGE.search(text[:400]):
        return too_large(step.read[0])
    is_tool = step.changed or not (step.command or step.read)
    for topic, pattern, advice in (*(_TOOLS if is_tool else ()), *(_SHELL if step.command else ())):
        if re.search(pattern, text):
            names_tool = "{tool}" in advice
            subject = tool if names_tool else ""
            text = advice.format(tool=code(tool))
            return Rule(topic, subject, text, one_client=names_tool, reach=_REACH.get(topic, "habit"))
    return None


def too_large(path: str) -> Rule:
    text = f"{code(path)} is too large to read whole: search it first, then read a range (offset and limit)."
    return Rule("too-large", path, text, reach="task")


def missing_program(step: Step) -> str:
    """The program of the call that the shell could not find, if any."""
    named = {name for found in _NOT_FOUND.findall(complaint(step)) for name in found}
    return next((name for words in step.commands if (name := program_of(words[0])) in named), "")


def unknown_option(step: Step) -> Rule | None:
    """The rule for a flag or a field of the call that its program says it does not have."""
    if not (said := _UNKNOWN_OPTION.search(complaint(step))):
        return None
    for words in step.commands:
        for piece in (piece for word in words[1:] for piece in re.split("[,=]", word)):
            if piece.lstrip("-") == said[1] and piece not in head(words).split():
                text = f"{code(head(words))} does not accept {code(piece)} here: leave it out, or check `--help` first."
                return Rule("option", f"{head(words)} {piece}", text)
    return None


def not_installed(program: str) -> Rule:
    text = f"{code(program)} is not on the PATH here: do not call it; use what is installed, or ask the user for it."
    return Rule("command", program, text, reach="fact")
