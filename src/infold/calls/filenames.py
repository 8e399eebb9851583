"""What a file's name says about it: that it holds rules for the agent, data, or configuration."""

import re

LARGE_JSON = 20_000  # Characters. A smaller JSON file is likelier to be edited than to be skimmed.

_LOOKED_AT = 300  # Characters at the end of a path.
_FLAGS = re.VERBOSE | re.IGNORECASE

_RULES = re.compile(
    r"""(^|/)(
      (agents?|claude|gemini|qwen|skill|memory|conventions)(\.\w+)?\.md
    | \.\w+rules | [^/]*instructions\.md | [^/]*\.mdc
    | (skills | \.\w+/(rules|commands|agents|prompts|steering) | \.clinerules)/.{0,200}\.(md|txt)
    )$""",
    _FLAGS,
)
_DATA = re.compile(
    r"""\.(log(\.\d+)?|csv|tsv|psv|jsonl|ndjson|lock|lockb|map|har|sarif|min\.js|min\.css)(\.(gz|bz2|xz|zst))?$
    | ^/var/log/
    | (^|/)(go\.sum|package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|nohup\.out)$""",
    _FLAGS,
)
_CONFIG_JSON = re.compile(
    r"^\.|package|config|settings|manifest|composer|schema|openapi|swagger|locale|i18n|rc\.", _FLAGS
)
_OPENING_BY_ENDING = {  # How a file with such a name starts.
    re.compile(r"\.ya?ml$", _FLAGS): re.compile(r"\ufeff?\s*+(?:#\s|---\s|- |[\w.-]++:\s)"),
    re.compile(r"\.(xml|html?|\w\wproj|plist)$", _FLAGS): re.compile(r"\ufeff?\s*+<[?!\w]"),
    re.compile(r"\.json$", _FLAGS): re.compile(r'\ufeff?\s*+(?:\[\s*+)?\{\s*+"'),
    re.compile(r"\.(toml|ini|cfg|conf|env|properties)$", _FLAGS): re.compile(
        r"\ufeff?\s*+(?:#\s|\[[\w.-]++\]\r?\n|[\w.]++ ?=)"
    ),
}


def is_rules(path: str) -> bool:
    """A skill, or a file such as AGENTS.md."""
    return _RULES.search(_tail(path)) is not None


def is_data(path: str, size: int) -> bool:
    """A file that is skimmed rather than edited. `size` is in characters."""
    path = _tail(path)
    if path.endswith(".json") and size >= LARGE_JSON and not _is_config(path):
        return True
    return _DATA.search(path) is not None


def could_hold(path: str, text: str) -> bool:
    """Whether the name is that of a config or markup file, and the text starts as such a file does."""
    path = _tail(path)
    if "." not in path or (path.endswith(".json") and not _is_config(path)):
        return False
    return any(ending.search(path) and opening.match(text) for ending, opening in _OPENING_BY_ENDING.items())


def _is_config(json_path: str) -> bool:
    return _CONFIG_JSON.search(json_path.rpartition("/")[2]) is not None


def _tail(path: str) -> str:
    return path[-_LOOKED_AT:].replace("\\", "/")
