"""What the agent may edit or must obey stays exact. This module alone decides which results those are.

    exempt  skills, rules files, subagent reports, the user's answers: their first copy loses nothing
    exact   source, config, markup, documents, files of unknown type, line ranges: lose only repeats
    mixed   an exact read in a chain with a search: only the search's hits may be folded by their kind
    open    everything else, and logs, data, lock and generated files read whole: folded by their kind

`source` judges by content where the call gives nothing away. Every doubt goes to the stricter side,
where a mistake costs savings only.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from infold.calls import filenames, scripts, shell, wrappers
from infold.calls.scripts import SOURCE_URL, Use
from infold.calls.tools import Tool, tool_of
from infold.wire.model import Call

Care = Literal["exempt", "exact", "mixed", "open"]

LARGE_JSON = filenames.LARGE_JSON

_REMEMBERED_CALLS = 2048
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n]+)")
_NUMBERING_COMMAND = re.compile(r"\bnl |\bcat -n")


def care_of(call: Call, size: int) -> tuple[Care, str]:
    """How a result of `size` characters must be treated, judging by its call, and why."""
    if is_exempt(call):
        return "exempt", "instructions or a report that the agent must have whole"
    use = _use(call)
    reads_only_data = all(filenames.is_data(path, size) for path in use.whole)
    if reads_only_data and not use.ranged and not use.unnamed:
        return "open", ""
    care: Care = "mixed" if use.searches else "exact"
    return care, "text that the agent may edit"


def is_exempt(call: Call) -> bool:
    """True for skills, rules files, subagent reports and the user's answers.

    A search or a diff that names a rules file is not: the agent is working on that file, not taking orders from it.
    """
    return tool_of(call).instructs or reads_rules(call)


def reads_rules(call: Call) -> bool:
    return any(filenames.is_rules(path) for path in _use(call).read_through)


def is_read_again(result: str, later_result: str) -> bool:
    """Whether a later read shows all that this one does. An earlier copy of a rules file is then free to age."""
    output = "".join(part.text for part in wrappers.split(result) if not part.is_wrapper)
    return output.strip() in later_result


def files_read(call: Call) -> tuple[str, ...]:
    """The files that a call prints, whole or in part, as it spells them."""
    use = _use(call)
    return tuple(dict.fromkeys(use.whole + use.ranged))


def files_changed(call: Call) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_use(call).changed))


def search_patterns(call: Call) -> tuple[str, ...]:
    return tuple(_use(call).searches)


def is_search(call: Call) -> bool:
    """Whether all that a call prints of files is the lines that match a pattern."""
    use = _use(call)
    if command_of(call) is None:
        tool = tool_of(call)
        return tool.looks and "pattern" in tool.arguments
    return bool(use.searches or files_read(call)) and not use.read_through and not use.unnamed


@lru_cache(maxsize=_REMEMBERED_CALLS)
def command_of(call: Call) -> str | None:
    """The shell script that a call runs, if it runs one."""
    return tool_of(call).script()


def is_shell(call: Call) -> bool:
    """Whether a call runs a command, or waits for more output from one."""
    tool = tool_of(call)
    return tool.runs or tool.name == "wait"


def may_print(call: Call, text: str) -> bool:
    """Whether a program that is not known was given a config or markup file, and printed text of that format."""
    return any(filenames.could_hold(path, text) for path in _use(call).given)


def numbers_its_lines(call: Call) -> bool:
    """Whether numbers that start the lines may be a read tool's, rather than the file's own first column."""
    if not files_read(call):
        return False
    command = command_of(call)
    return command is None or _NUMBERING_COMMAND.search(command) is not None


@lru_cache(maxsize=_REMEMBERED_CALLS)
def _use(call: Call) -> Use:
    command = command_of(call)
    use = _use_of_tool(tool_of(call)) if command is None else scripts.use_of(command)
    patched = [path for text in call.strings() if "*** " in text for path in _patched(text)]
    if not patched:
        return use
    # A patch tool may echo the lines that it could not find.
    return replace(use, changed=use.changed + patched, unnamed=use.unnamed or command is None)


def _patched(text: str) -> list[str]:
    is_inside_script = "Patch\\n" in text
    patches = [patch for patch, _ in shell.strings_in_script(text)] if is_inside_script else [text]
    return [path.strip() for patch in patches for path in _PATCHED.findall(patch)]


def _use_of_tool(tool: Tool) -> Use:
    paths = tool.paths()
    if tool.looks and not tool.edits:
        return Use()
    if tool.edits and tool.arguments.get("command") != "view":
        echoes_file = bool(paths) or "edit" in tool.name or "insert" in tool.name
        return Use(changed=paths, unnamed=echoes_file)
    if not paths:
        url = str(tool.arguments.get("url", ""))[:4096]
        return Use(unnamed=tool.reads or SOURCE_URL.search(url) is not None)
    read_through = [] if "diff" in tool.name.split("_") else paths
    if tool.has_range:
        return Use(ranged=paths, read_through=read_through)
    return Use(whole=paths, read_through=read_through)
