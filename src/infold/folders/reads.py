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
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from infold.folders import shell
from infold.folders.shell import Command
from infold.folders.source import looks_like_source as looks_like_source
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
    r"""\.(log(\.\d+)?|csv|tsv|psv|jsonl|ndjson|lock|lockb|map|har|sarif|min\.js|min\.css)$ | ^/var/log/
    | (^|/)(go\.sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|nohup\.out)$"""
)
_CONFIG_JSON = _pattern(r"(^|/)\.|package|config|settings|manifest|composer|schema|openapi|swagger|locale|i18n|rc\.")
_SOURCE_URL = _pattern(r"^https?://raw\.|/raw/|\.(py|[jt]sx?|go|rs|java|[ch](pp)?|rb|sh|toml|ya?ml|patch)$")
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\r\n]+)")
_SCRIPT_READ = re.compile(r"\bopen\(|read_text\(|readFile|File\.read|getsource|ReadAllText|file_get_contents")
_TO_STDOUT = re.compile(r"-q*p|-?[xzjJf]*O[xzjJf]*|--to-stdout")
_JAVASCRIPT = re.compile(r"\btools\.\w+\(|\btext\(")
_COMMAND_KEY = re.compile(r"""\b(cmd|command|chars)["']?\s*:\s*$""")

# For each program that prints files: how many operands come before the files, and the options that take a value.
_SEARCH_OPTIONS = "-A -B -C -m -g -t -T -e -f --glob --type --include --exclude --exclude-dir --max-count --regexp"
_SEARCHERS = dict.fromkeys(("grep", "egrep", "fgrep", "rg", "ag", "ack", "select-string"), (1, _SEARCH_OPTIONS))
_WHOLE = dict.fromkeys(("cat", "bat", "batcat", "less", "more", "type", "zcat", "get-content", "gc"), (0, ""))
_PRINTERS = {
    **_WHOLE,
    **_SEARCHERS,
    **dict.fromkeys(("head", "tail"), (0, "-n -c")),
    **dict.fromkeys(("tac", "pr", "fold", "expand", "strings", "xxd", "od", "hexdump", "diff"), (0, "")),
    **dict.fromkeys(("sed", "gsed", "awk", "gawk", "perl", "jq", "yq"), (1, "-e -f -F -v --expression")),
    "nl": (0, "-b -w -s -v"),
    "cut": (0, "-c -d -f"),
    "iconv": (0, "-f -t"),
    "tr": (2, ""),
}
_CUTTERS = frozenset({"head", "tail", "sed", "gsed", "awk", "gawk", "perl", "select-object", "select"})
_LAUNCHERS = frozenset(
    {"sudo", "env", "time", "timeout", "nice", "command", "exec", "xargs", "find", "fd", "ssh", "docker", "podman"}
    | {"kubectl", "bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell", "cmd", "wsl", "busybox", "su", "eval"}
    | {"nohup", "doas", "adb", "hg", "svn"}
)
_MAX_NESTING = 3


@dataclass(slots=True)
class _Use:
    """What one call does with files."""

    whole: list[str] = field(default_factory=list)
    ranged: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unnamed: bool = False  # It prints a file, or part of one, whose name the call does not give.
    searches: list[str] = field(default_factory=list)  # The pattern of each search over many files.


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


def _is_exempt(call: Call, use: _Use) -> bool:
    paths = (path.replace("\\", "/")[-300:] for path in use.whole + use.ranged)
    return bool(_EXEMPT_TOOL.search(_unnested(call)[0])) or any(map(_RULES_FILE.search, paths))


def _is_data(path: str, size: int) -> bool:
    path = path.replace("\\", "/")[-300:]
    is_large_json = path.endswith(".json") and size >= LARGE_JSON and not _CONFIG_JSON.search(path.rpartition("/")[2])
    return is_large_json or bool(_DATA_FILE.search(path))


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
    return [path for value in values for path in (value if isinstance(value, list) else [value]) if _is_path(path)]


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and 0 < len(value) < 4096


@attached
def _use(call: Call) -> _Use:
    name, arguments = _unnested(call)
    command = command_of(call)
    use = _use_of_tool(name, arguments) if command is None else _use_of_script(command)
    if patched := [path for text in call.strings() if "*** " in text for path in _patched(text)]:
        return _Use(use.whole, use.ranged, use.changed + patched, use.unnamed or command is None, use.searches)
    return use


def _patched(text: str) -> list[str]:
    patches = [patch for patch, _ in shell.strings_in_script(text)] if "Patch\\n" in text else [text]
    return [path.strip() for patch in patches for path in _PATCHED.findall(patch)]


def _use_of_tool(name: str, arguments: Mapping[str, Any]) -> _Use:
    paths = _paths(arguments)
    if _LOOK_TOOL.search(name) and not _EDIT_TOOL.search(name):
        return _Use()
    if _EDIT_TOOL.search(name) and arguments.get("command") != "view":
        return _Use(changed=paths, unnamed=bool(paths) or "edit" in name or "insert" in name)  # It echoes the file.
    if any(_RANGE_KEY.search(str(key)) and value is not None for key, value in arguments.items()) and paths:
        return _Use(ranged=paths)
    url = str(arguments.get("url", ""))[:4096]
    return _Use(whole=paths, unnamed=not paths and bool(_READ_TOOL.search(name) or _SOURCE_URL.search(url)))


def _use_of_script(script: str) -> _Use:
    use = _Use(unnamed=bool(_SCRIPT_READ.search(script)))
    for pipeline in _pipelines(script, 0):
        use.changed += [path for command in pipeline for path in _changed_by(command)]
        if any(path not in ("/dev/stdout", "/dev/stderr") for path in pipeline[-1].outputs):
            continue
        is_cut = any(command.program in _CUTTERS for command in pipeline)
        for command in pipeline:
            _add_printed(command, is_cut, use)
    return use


def _pipelines(script: str, depth: int) -> Iterator[list[Command]]:
    """As `shell.pipelines`, but also those that run inside `bash -c`, `ssh`, `xargs` and the like."""
    for pipeline in shell.pipelines(script):
        for command in pipeline if depth < _MAX_NESTING else ():
            for word in command.words[1:]:
                if "$(" in word or (" " in word and command.program in _LAUNCHERS):
                    yield from _pipelines(word, depth + 1)
        yield [_launched(command) for command in pipeline]


def _launched(command: Command) -> Command:
    if command.program in _LAUNCHERS:
        for at, word in enumerate(command.words):
            if (program := shell.program_of(word)) in _PRINTERS or program in ("git", "tee"):
                fed = ("{}",) if command.program in ("xargs", "fd") else ()
                return Command(command.words[at:] + fed, command.stdin, command.outputs)
    return command


def _operands(words: Sequence[str], leading: int, valued: str) -> tuple[list[str], list[str]]:
    """A program's script or pattern, and its files."""
    scripts, operands, takes_value, option = [], [], valued.split(), ""
    for word in words:
        if option in ("-e", "--regexp", "--expression") or (option == "-f" and leading):
            scripts.append(word)
        elif not option and not word.startswith(("-", "+")):
            operands.append(word)
        option = word if not option and word in takes_value else ""
    return (scripts, operands) if scripts else (operands[:leading], operands[leading:])


def _add_printed(command: Command, is_cut: bool, use: _Use) -> None:
    program, words = command.program, command.words[1:]
    if program == "git" and "grep" in words:
        program, words = "rg", words[words.index("grep") + 1 :]
    files = [command.stdin] if command.stdin and (program in _PRINTERS or not program) else []
    if program == "git":
        files += _shown_by_git(words)
    elif program in _PRINTERS and not _edits_in_place(command):
        scripts, operands = _operands(words, *_PRINTERS[program])
        if program in _SEARCHERS and _names_its_hits(program, words, operands):
            use.searches += scripts
            return
        files += operands
        is_cut = is_cut or any(word.lower() in ("-totalcount", "-tail", "-head", "--line-range") for word in words)
    elif program in ("curl", "wget", "gh"):
        use.unnamed |= any(_SOURCE_URL.search(word[:4096]) or "/contents/" in word for word in words if "/" in word)
    elif program in ("tar", "unzip"):
        use.unnamed |= any(map(_TO_STDOUT.fullmatch, words[:3]))
    elif "json.tool" in words:
        files += words[words.index("json.tool") + 1 :]
    use.unnamed |= any("$" in path or "{}" in path for path in files)
    (use.ranged if is_cut else use.whole).extend(p for p in files if _is_path(p) and "$" not in p and "{}" not in p)


def _names_its_hits(program: str, words: Sequence[str], files: Sequence[str]) -> bool:
    """Whether a search starts each line with a path. If not, what it prints is plain lines of a file."""
    flags = "".join(word for word in words if word.startswith("-") and not word.startswith("--"))
    if "--no-filename" in words or ("I" if program == "rg" else "h") in flags:
        return False
    if len(files) == 1:
        name = files[0].rpartition("/")[2]
        is_folder = "." not in name.strip(".") and (program in ("rg", "ag", "ack") or "r" in flags.lower())
        return is_folder or "*" in files[0] or name == "{}" or "H" in flags
    return bool(files) or program in ("rg", "ag", "ack") or "r" in flags.lower()


def _shown_by_git(words: Sequence[str]) -> list[str]:
    operands = [word for word in words if not word.startswith("-")]
    if "blame" in operands or "cat-file" in operands:
        return [operands[-1].rpartition(":")[2]]
    after = operands[operands.index("show") + 1 :] if "show" in operands else []
    return [word.rpartition(":")[2] for word in after if ":" in word]


def _edits_in_place(command: Command) -> bool:
    in_place = (re.match(r"--in-place|-[0Enpr]*i", word) for word in command.words[1:])
    return command.program in ("sed", "gsed", "perl", "yq") and any(in_place)


def _changed_by(command: Command) -> list[str]:
    paths = list(command.outputs)
    if command.program == "tee":
        paths += _operands(command.words[1:], 0, "")[1]
    elif _edits_in_place(command):
        paths += _operands([word for word in command.words[1:] if word], *_PRINTERS[command.program])[1]
    return [path for path in paths if _is_path(path) and not path.startswith("/dev/")]
