"""Whether the model can really call infold's own unfold tool.

| The tool | Counts |
|---|---|
| is listed, and loaded | yes |
| is listed, but deferred | only with a tool search, or once a search or a `tool_addition` has loaded it |
| is defined by a `tool_addition` | yes |
| was withdrawn by a `tool_removal` | no, until it is added again |
| is someone else's, such as `mcp__outline__unfold` | no |
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# Bare, or under a client's prefix: mcp__infold__unfold, mcp_infold_unfold, infold_unfold, infold.unfold.
_UNFOLD = re.compile(r"(?:^|[_.:/-])unfold$")
_OUR_PARAMETERS = {"id", "lines", "query"}
_SEARCH = re.compile(r"tool_?search", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Toolset:
    """What a tool list, or an item of the history, says about the unfold tool. All entries are tools' names."""

    loaded: frozenset[str] = frozenset()
    deferred: frozenset[str] = frozenset()
    has_search: bool = False
    changes: tuple[tuple[str, bool], ...] = ()  # Tools that it adds (True) or withdraws (False), in order.


@dataclass(frozen=True, slots=True)
class Definition:
    """One entry of a tool list, in any API."""

    name: str
    description: str = ""
    parameters: frozenset[str] = frozenset()
    kind: str = ""  # The API's own word, for a tool that is not a function of the client's.
    is_deferred: bool = False

    @property
    def is_ours(self) -> bool:
        if self.kind or not is_unfold(self.name):
            return False
        if self.parameters and "id" not in self.parameters:
            return False
        if "infold" in f"{self.name} {self.description}".lower() or self.parameters == _OUR_PARAMETERS:
            return True
        return self.name == "unfold" and not self.description


def is_unfold(name: str) -> bool:
    return name.endswith("unfold") and bool(_UNFOLD.search(name))


def allows_unfold(allowed: Any) -> bool:
    """`allowed` is a request's list of the only tools that may be called. With no such list, all may."""
    if not isinstance(allowed, list):
        return True
    return any(isinstance(name, str) and is_unfold(name) for name in allowed)


def definition(function: Mapping[str, Any], schema: Any, kind: str = "") -> Definition:
    """`function` is the object that holds a tool's name and description."""
    name, description = function.get("name"), function.get("description")
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return Definition(
        name=name if isinstance(name, str) else "",
        description=description if isinstance(description, str) else "",
        parameters=frozenset(properties) if isinstance(properties, dict) else frozenset(),
        kind=kind,
        is_deferred=bool(function.get("defer_loading")),
    )


def listing(definitions: Iterable[Definition]) -> Toolset:
    listed = list(definitions)
    ours = [tool for tool in listed if tool.is_ours]
    return Toolset(
        loaded=frozenset(tool.name for tool in ours if not tool.is_deferred),
        deferred=frozenset(tool.name for tool in ours if tool.is_deferred),
        has_search=any(_SEARCH.search(tool.kind or tool.name) for tool in listed),
    )


def offers_unfold(toolsets: Iterable[Toolset]) -> bool:
    """`toolsets` are those of a request, in order."""
    defined: set[str] = set()
    callable_now: set[str] = set()
    for toolset in toolsets:
        defined |= toolset.loaded | toolset.deferred
        callable_now |= toolset.loaded
        if toolset.has_search:
            callable_now |= toolset.deferred
        for name, is_added in toolset.changes:
            if not is_added:
                callable_now.discard(name)
            elif name in defined:
                callable_now.add(name)
    return bool(callable_now)
