"""What the agent may edit or must obey stays exact. This module alone decides which results those are.

    exempt  skills, rules files, subagent reports, the user's answers: lose nothing, ever
    exact   source, config, markup, documents, files of unknown type, line ranges: lose only repeats
    mixed   an exact read in a chain with a search: only the search's hits may be folded by their kind
    open    everything else, and logs, data, lock and generated files read whole: folded by their kind

`source` judges by content where the call gives nothing away. Every doubt goes to the stricter side,
where a mistake costs savings only.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from infold.calls import scripts, shell
from infold.calls.scripts import SOURCE_URL, Use, is_path
from infold.memo import attached
from infold.wire.model import Call

Care = Literal["exempt", "exact", "mixed", "open"]

LARGE_JSON = 20_000  # Characters. A smaller JSON file is likelier to be edited than to be skimmed.


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.VERBOSE | re.IGNORECASE)


# Tool names are matched as words joined by "_", so that any client's MCP prefix and either casing fit.
_EXEMPT_TOOL = _pattern(
    r"""^task(_output)?$ | (^|_)( skills? | (sub_?)?agents? | new_task | delegate | transfer_to | handoff | unfold
    | ask | question | user_input | plan_mode | slash_command | rules | codebase_investigator )(_|$)"""
)
_EDIT_TOOL = _pattern(r"(^|_)(edit|editor|write|replace|patch|insert|create|append|update)(_|$)")
_READ_TOOL = _pattern(r"(^|_)(read|view|open|cat|goto|scroll|files?|blob|source|code|snippet|config|resource)(_|$)")
_LOOK_TOOL = _pattern(r"(^|_)(grep|rg|search|find|glob|ls|list|tree|query|logs?)(_|$)")
_SHELL_TOOL = _pattern(r"(^|_)(bash|sh|shell|powershell|terminal|exec|execute|run|command|cmd|process|stdin)(_|$)")
_PATH_KEY = _pattern(r"(path|file|file_?name|uri|include)s?$")
_RANGE_KEY = _pattern(r"offset|limit|range|line|head|tail|^(start|end)")
_RULES_FILE = _pattern(
    r"""(^|/)( (agents?|claude|gemini|qwen|skill|memory|conventions)(\.\w+)?\.md | \.\w+rules | [^/]*instructions\.md
    | [^/]*\.mdc | (skills|\.\w+/(rules|commands|agents|prompts|steering)|\.clinerules)/.{0,200}\.(md|txt) )$"""
)
_DATA_FILE = _pattern(
    r"""\.(log(\.\d+)?|csv|tsv|psv|jsonl|ndjson|lock|lockb|map|har|sarif|min\.js|min\.css)(\.(gz|bz2|xz|zst))?$
    | ^/var/log/ | (^|/)(go\.sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|nohup\.out)$"""
)
_CONFIG_JSON = _pattern(r"(^|/)\.|package|config|settings|manifest|composer|schema|openapi|swagger|locale|i18n|rc\.")
_OPENINGS = (  # How a file of each name starts.
    (_pattern(r"\.ya?ml$"), re.compile(r"\ufeff?\s*+(?:#\s|---\s|- |[\w.-]++:\s)")),
    (_pattern(r"\.(xml|html?|\w\wproj|plist)$"), re.compile(r"\ufeff?\s*+<[?!\w]")),
    (_pattern(r"\.json$"), re.compile(r'\ufeff?\s*+(?:\[\s*+)?\{\s*+"')),
    (
        _pattern(r"\.(toml|ini|cfg|conf|env|properties)$"),
        re.compile(r"\ufeff?\s*+(?:#\s|\[[\w.-]++\]\r?\n|[\w.]++ ?=)"),
    ),
)
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n]+)")
_JAVASCRIPT = re.compile(r"\btools\.\w+\(|\btext\(")
_COMMAND_KEY = re.compile(r"""\b(cmd|command|chars)["']?\s*:\s*$""")


def is_exempt(call: Call) -> bool:
    """True for skills, rules files, subagent reports and the user's answers."""
    return _is_exempt(call, _use(call))


def files_read(call: Call) -> tuple[str, ...]:
    """The files that a call prints, whole or in part, as it spells them."""
    use = _use(call)
    return tuple(dict.fromkeys(use.whole + use.ranged))


def files_changed(call: Call) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_use(call).changed))


@attached
def command_of(call: Call) -> str | None:
    """The shell script that a call runs. Several calls nested in one script come back one to a line."""
    name, arguments = _unnested(call)
    for key in ("command", "cmd", "commands", "CommandLine", "chars"):
        value = arguments.get(key)
        if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
            if key == "commands":
                return "\n".join(value)
            return str(value[2]) if len(value) == 3 and value[1] in ("-c", "-lc", "-Command") else shlex.join(value)
        if isinstance(value, str) and value and (_SHELL_TOOL.search(name) or not _paths(arguments)):
            return value
    script = arguments.get("input")
    if not isinstance(script, str) or not _SHELL_TOOL.search(name):
        return None
    return _nested_commands(script) if _JAVASCRIPT.search(script) else script


def care_of(call: Call, size: int) -> tuple[Care, str]:
    """How a result of `size` characters must be treated, judging by its call, and why."""
    use = _use(call)
    if _is_exempt(call, use):
        return "exempt", "instructions or a report that the agent must have whole"
    if use.unnamed or use.ranged or not all(_is_data(path, size) for path in use.whole):
        return "mixed" if use.searches else "exact", "text that the agent may edit"
    return "open", ""


def may_print(call: Call, text: str) -> bool:
    """Whether a program that is not known was given a config or markup file, and printed text of that format."""
    return any(
        name.search(path[-20:]) and opening.match(text) and (not path.endswith(".json") or _is_config(path))
        for path in _use(call).given
        if "." in path
        for name, opening in _OPENINGS
    )


def numbers_its_lines(call: Call) -> bool:
    """Whether numbers that start the lines may be a read tool's, rather than the file's own first column."""
    command = command_of(call)
    return bool(files_read(call)) and (command is None or bool(re.search(r"\bnl |\bcat -n", command)))


def is_shell(call: Call) -> bool:
    """Whether a call runs a command, or waits for more output from one."""
    name = _unnested(call)[0]
    return name == "wait" or bool(_SHELL_TOOL.search(name))


def search_patterns(call: Call) -> tuple[str, ...]:
    return tuple(_use(call).searches)


def _is_exempt(call: Call, use: Use) -> bool:
    paths = (path.replace("\\", "/")[-300:] for path in use.whole + use.ranged)
    return bool(_EXEMPT_TOOL.search(_unnested(call)[0])) or any(map(_RULES_FILE.search, paths))


def _is_data(path: str, size: int) -> bool:
    path = path.replace("\\", "/")[-300:]
    is_large_json = path.endswith(".json") and size >= LARGE_JSON and not _is_config(path)
    return is_large_json or bool(_DATA_FILE.search(path))


def _is_config(json_path: str) -> bool:
    return bool(_CONFIG_JSON.search(json_path[-300:].rpartition("/")[2]))


def _unnested(call: Call) -> tuple[str, Mapping[str, Any]]:
    """The tool's name in words, and its arguments. A gateway's one tool carries the real call in its arguments."""
    name, arguments = call.name, call.arguments
    inner_name = arguments.get("tool_name") or arguments.get("tool") or arguments.get("name")
    inner = arguments.get("params") or arguments.get("arguments") or arguments.get("args")
    if isinstance(inner_name, str) and isinstance(inner, Mapping):
        name, arguments = inner_name, inner
    return _in_words(name[-200:]), arguments


@lru_cache(maxsize=256)
def _in_words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name.rpartition("__")[2]).lower()


def _nested_commands(script: str) -> str | None:
    strings = list(shell.strings_in_script(script))
    commands = [text for text, before in strings if _COMMAND_KEY.search(before)]
    if script.count("exec_command") > len(commands):  # Some command is in a variable, so any string may be it.
        commands = [text for text, _ in strings if " " in text]
    return "\n".join(commands) or None


def _paths(arguments: Mapping[str, Any]) -> list[str]:
    values = (value for key, value in arguments.items() if _PATH_KEY.search(str(key)[-20:]))
    return [path for value in values for path in (value if isinstance(value, list) else [value]) if is_path(path)]


@attached
def _use(call: Call) -> Use:
    name, arguments = _unnested(call)
    command = command_of(call)
    use = _use_of_tool(name, arguments) if command is None else scripts.use_of(command)
    if patched := [path for text in call.strings() if "*** " in text for path in _patched(text)]:
        return replace(use, changed=use.changed + patched, unnamed=use.unnamed or command is None)
    return use


def _patched(text: str) -> list[str]:
    patches = [patch for patch, _ in shell.strings_in_script(text)] if "Patch\\n" in text else [text]
    return [path.strip() for patch in patches for path in _PATCHED.findall(patch)]


def _use_of_tool(name: str, arguments: Mapping[str, Any]) -> Use:
    paths = _paths(arguments)
    if _LOOK_TOOL.search(name) and not _EDIT_TOOL.search(name):
        return Use()
    if _EDIT_TOOL.search(name) and arguments.get("command") != "view":
        return Use(changed=paths, unnamed=bool(paths) or "edit" in name or "insert" in name)  # It echoes the file.
    if any(_RANGE_KEY.search(str(key)) and value is not None for key, value in arguments.items()) and paths:
        return Use(ranged=paths)
    url = str(arguments.get("url", ""))[:4096]
    return Use(whole=paths, unnamed=not paths and bool(_READ_TOOL.search(name) or SOURCE_URL.search(url)))
