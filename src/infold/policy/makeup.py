"""What a prompt is made of, in tokens, so that a report can say where the bill goes.

The *prefix* is what a client sends before the first reply, apart from the user's own words. Its *pieces* are named
"system", "skills", "tool:NAME", "mcp:SERVER" and "rules:FILE". The rest is history, which is counted by kind.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile

from infold import tokens
from infold.wire import nesting
from infold.wire.model import Block, Call, Item

_MOST_PIECES = 60  # They are in every row of the ledger.
_LONGEST_NAME = 80
_LONGEST_PROMPT = 400_000  # Characters. A longer text is a document that the user gave, and is not searched.
OTHER_TOOLS = "tool:(others)"
NOTHING = Item("system", ())

_KINDS = {"call": "calls", "result": "results", "thinking": "thinking", "media": "media"}  # By the block's own kind.
_MCP_SERVER = re.compile(r"mcp__(.+?)(?:__|$)|mcp_([^_]+)_")
_SKILL_TOOLS = ("Skill", "skill", "activate_skill")
_SKILL_LIST = re.compile(
    r"The following skills are available for use[^\n]*\n\n(?:[^\n]+\n?)*+"  # Claude Code
    r"|<skills_instructions>.*?(?:</skills_instructions>|\Z)"  # Codex
    r"|<available_skills>.*?(?:</available_skills>|\Z)",  # Gemini CLI and OpenCode
    re.DOTALL,
)
# The line with which each client opens a rules file. The file runs to the next such line, or to a closing one.
_RULES_START = re.compile(
    r"^(?:Contents of (.{1,400}?\.md)(?: \(.{1,200}\))?:"
    r"|# (AGENTS\.md) instructions.{0,400}"
    r"|--- Context from: (.{1,400}) ---"
    r"|Instructions from: (.{1,400}))$",
    re.MULTILINE,
)
_RULES_END = re.compile(r"^(?:</system-reminder>|</INSTRUCTIONS>|--- End of Context|Skills provide spec)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Prefix:
    pieces: dict[str, int] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)  # The piece that a call of each tool uses.
    in_messages: int = 0  # How many of its tokens stand in the user's messages.
    in_items: int = 0  # How many stand in any item of the history, those messages included.

    def __add__(self, other: "Prefix") -> "Prefix":
        pieces = Counter(self.pieces) + Counter(other.pieces)
        return Prefix(_largest(pieces), self.owners | other.owners)

    def used_by(self, calls: Iterable[Call]) -> tuple[str, ...]:
        """The pieces that some calls use, once for each use."""
        used = []
        for call in calls:
            used += [self.owners[name] for name in nesting.names_called(call) if name in self.owners]
            opens_skill = call.name in _SKILL_TOOLS or any("SKILL.md" in text for text in call.strings())
            if opens_skill and "skills" in self.pieces:
                used.append("skills")
        return tuple(used)


@dataclass(frozen=True, slots=True)
class Makeup:
    client: str
    prefix: Prefix
    history: Counter[str]


def prefix(tools: Item, system: Item, items: Sequence[Item], client: str = "") -> Prefix:
    pieces: Counter[str] = Counter()
    owners: dict[str, str] = {}
    in_messages = 0
    opening = takewhile(lambda item: item.role != "assistant", items)
    for item in (tools, system, *opening):
        for block in item.blocks:
            if block.kind == "tool":
                for name, piece, size in _tools_in(block, client):
                    owners[name] = piece
                    pieces[piece] += size
            elif block.kind == "text":
                found = _pieces_in(block.text) if len(block.text) < _LONGEST_PROMPT else ()
                for piece, size in found:
                    pieces[piece] += size
                named = sum(size for _, size in found)
                if item.role == "user":
                    in_messages += named
                else:
                    pieces["system"] += max(0, block.tokens - named)
    in_items = max(0, pieces.total() - tools.tokens - system.tokens)
    return Prefix(_largest(pieces), owners, in_messages, in_items)


def history(items: Sequence[Item], prefix: Prefix) -> Counter[str]:
    """By kind, as the client sent it. Images and hidden thinking are left to the caller, who knows their sizes."""
    kinds = defaultdict(int, messages=-prefix.in_messages)  # Much quicker to add to than a Counter.
    replied = False
    for item in items:
        said = "messages"
        if item.role == "assistant":
            replied, said = True, "replies"
        elif item.role == "system" and not replied:
            continue
        for block in item.blocks:
            kinds[_KINDS.get(block.kind, said)] += block.tokens
    return Counter(kinds)


def _tools_in(block: Block, client: str) -> Iterator[tuple[str, str, int]]:
    """Each tool's name, piece and size."""
    members = _members(block.text)
    for member in members:
        yield member.name, _piece_of(member.namespace or member.name, client), member.tokens
        if member.namespace:  # As a call names a tool of an MCP server's namespace.
            yield f"{member.namespace.rstrip('_')}__{member.name}", _piece_of(member.namespace, client), 0
    # A namespace's own few tokens go with its first tool.
    name = members[0].namespace or members[0].name if '"namespace"' in block.text and members else block.call.name
    yield name, _piece_of(name, client), max(0, block.tokens - sum(member.tokens for member in members))


@lru_cache(maxsize=512)
def _members(definition: str) -> tuple[nesting.Member, ...]:
    return tuple(nesting.members(definition))


def _piece_of(tool: str, client: str) -> str:
    tool = tool[:_LONGEST_NAME]
    server = _MCP_SERVER.match(tool)
    if server:
        return f"mcp:{server[1] or server[2]}"
    if client == "opencode" and "_" in tool and tool != "apply_patch":  # It names an MCP tool SERVER_TOOL.
        return f"mcp:{tool.partition('_')[0]}"
    return f"tool:{tool}"


@lru_cache(maxsize=64)
def _pieces_in(text: str) -> tuple[tuple[str, int], ...]:
    """The skill lists and rules files in one text of a prompt."""
    found = [("skills", tokens.count(listed[0])) for listed in _SKILL_LIST.finditer(text)]
    text = _SKILL_LIST.sub("", text)
    starts = list(_RULES_START.finditer(text))
    limits = [*(start.start() for start in starts), len(text)][1:]
    for start, limit in zip(starts, limits, strict=True):
        end = _RULES_END.search(text, start.end(), limit)
        path = next(filter(None, start.groups()))
        name = "/".join(re.split(r"[/\\]", path)[-2:])[-_LONGEST_NAME:]
        found.append((f"rules:{name}", tokens.count(text[start.start() : end.start() if end else limit])))
    return tuple(found)


def _largest(pieces: Counter[str]) -> dict[str, int]:
    kept = dict((+pieces).most_common(_MOST_PIECES))
    rest = pieces.total() - sum(kept.values())
    return kept | {OTHER_TOOLS: rest} if rest else kept
