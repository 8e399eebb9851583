"""Agents that are described as data: those of `agents.toml`, and those in the `agents` table of the settings file."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from infold.agents import generic
from infold.agents.config import read_text, split_option, without_comments
from infold.agents.launch import SERVER, TOOL_SERVER, Launch
from infold.errors import InfoldError, SettingError
from infold.serve.upstream import VENDORS

_VARIABLE = re.compile(r"\$(\w+)")


class Copy(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A settings file in JSON or YAML, of which the agent is given an edited copy for one run."""

    paths: list[str]  # Where it is. The first counts, unless it names a variable that is not set.
    passed_by: str  # The variable, or the option, that names the copy. If the user has given that, it names the file.
    base_urls: list[str] = []  # Dotted keys, where * stands for any key or any item of a list.
    servers: str = ""  # The key of its MCP servers.


class Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    package: str = ""  # The command that installs it.
    base_urls: dict[str, str] = {}  # Each variable, and its value when not set. If that is empty, it stays unset.
    variables: dict[str, str] = {}  # Defaults for the run.
    tool_arguments: list[str] = []  # They give it the unfold tool. {mcp_file} stands for a file with `mcpServers`.
    tool_options: dict[str, Any] = {}  # More keys for the tool's entry among the MCP servers.
    tool_paths: list[str] = []  # Where the user must add the tool, if it cannot be given for one run.
    copies: list[Copy] = []
    resume: list[str] = []
    limits: str = ""  # When its requests go around infold.

    async def prepare(self, launch: Launch) -> None:
        is_routed = False
        for variable, described_url in self.base_urls.items():
            default = _chosen_upstream(launch, variable) or described_url
            if launch.env.get(variable) or default:
                await launch.redirect(variable, default, dotenv=launch.upwards(".env"))
                is_routed = True
        for copy in self.copies:
            is_routed |= await self._give_copy(launch, copy)
        launch.env = self.variables | launch.env

        if not is_routed:
            launch.notes.append(f"This run goes around infold: {self.limits or 'it has no base URL to redirect'}.")
        if not launch.routes_only:
            self._give_tool(launch)

    def _server(self, launch: Launch) -> dict[str, Any]:
        """Many agents start an MCP server with an empty environment. The file that says this is private."""
        variables = {name: value for name, value in launch.env.items() if name.startswith(("INFOLD_", "PYTHON", "PG"))}
        return {**TOOL_SERVER, "env": variables, **self.tool_options}

    def _give_tool(self, launch: Launch) -> None:
        if self.tool_arguments:
            file = launch.write("mcp.json", {"mcpServers": {SERVER: self._server(launch)}})
            launch.args[:0] = [word.replace("{mcp_file}", file) for word in self.tool_arguments]
        path = _first_path(launch, self.tool_paths)
        if path and SERVER not in (_load(path).get("mcpServers") or ()):
            server = self._server(launch) | {"env": {"INFOLD_HOME": str(launch.settings.home)}}
            entry = json.dumps({"mcpServers": {SERVER: server}})
            launch.notes.append(f"With no unfold tool, views are lossless only. Put this in {path}: {entry}")

    async def _give_copy(self, launch: Launch, copy: Copy) -> bool:
        """Whether the copy sends any requests through infold."""
        path = _original(launch, copy)
        if path is None:
            return False
        settings = _load(path)
        places = [place for pattern in copy.base_urls for place in _urls_at(settings, pattern.split("."))]
        for table, key in places:
            table[key] = await launch.route(table[key])
        adds_tool = bool(copy.servers) and not launch.routes_only
        if adds_tool:
            settings[copy.servers] = _with_server(settings.get(copy.servers), self._server(launch), path)
        if not places and not adds_tool:
            return False

        file = launch.write(f"{copy.passed_by.lstrip('-')}/{path.name}", settings)  # JSON is YAML too.
        if copy.passed_by.startswith("-"):
            launch.args = [copy.passed_by, file, *split_option(launch.args, copy.passed_by)[1]]
        else:
            launch.env[copy.passed_by] = file
        return bool(places)


def built_in() -> dict[str, Description]:
    return described(tomllib.loads(Path(__file__).with_name("agents.toml").read_text(encoding="utf-8")))


def described(tables: Mapping[str, Any]) -> dict[str, Description]:
    descriptions = {}
    for name, table in tables.items():
        try:
            descriptions[name] = msgspec.convert(table, Description)
        except msgspec.ValidationError as error:
            keys = ", ".join(Description.__struct_fields__)
            raise SettingError(f"agents.{name} in the settings: {error}. An agent's keys are {keys}") from None
    return descriptions


def _chosen_upstream(launch: Launch, variable: str) -> str:
    """For a variable of a vendor's own SDK: the upstream that the user has given infold for that API, if any."""
    for provider, sdk in generic.SDKS.items():
        if variable in sdk.variables and launch.upstream(provider) != VENDORS[provider]:
            return launch.upstream(provider) + sdk.suffix
    return ""


def _original(launch: Launch, copy: Copy) -> Path | None:
    """None if the user has named something that is no file, such as an entry in the agent's online catalogue."""
    if copy.passed_by.startswith("-"):
        values, _ = split_option(launch.args, copy.passed_by)
        given = values[-1] if values else ""
    else:
        given = launch.env.get(copy.passed_by, "")
    path = launch.cwd / given if given else _first_path(launch, copy.paths)
    must_exist = bool(given or copy.base_urls)  # A copy that only adds the tool can be made from nothing.
    if path and must_exist and not path.is_file():
        return None
    return path


def _first_path(launch: Launch, templates: Sequence[str]) -> Path | None:
    for template in templates:
        if all(launch.env.get(name) for name in _VARIABLE.findall(template)):
            path = _VARIABLE.sub(lambda found: launch.env[found[1]], template)
            return launch.home / path[2:] if path.startswith("~/") else launch.cwd / path
    return None


def _load(path: Path) -> dict[str, Any]:
    import yaml

    try:
        text = read_text(path)
        if path.suffix in (".yaml", ".yml"):
            # By way of JSON, so that an anchor's table is not shared, and redirected once for each use.
            text = json.dumps(yaml.safe_load(text) or {}, default=str)
        settings = json.loads(without_comments(text).strip() or "{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InfoldError(f"cannot read {path}: {error}") from None
    if not isinstance(settings, dict):
        raise InfoldError(f"expected {path} to hold a table of settings")
    return settings


def _urls_at(node: Any, keys: Sequence[str]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each table that has a URL under the last key. A template, such as ${{ secrets.URL }}, is the agent's to fill."""
    key, *deeper = keys
    if not deeper:
        value = node.get(key) if isinstance(node, dict) else None
        if isinstance(value, str) and value.startswith(("http://", "https://")) and "$" not in value:
            yield node, key
        return
    if isinstance(node, dict):
        children = list(node.values()) if key == "*" else [node.get(key)]
    else:
        children = node if key == "*" and isinstance(node, list) else []
    for child in children:
        yield from _urls_at(child, deeper)


def _with_server(servers: Any, server: dict[str, Any], path: Path) -> Any:
    """Agents keep their servers in a table by name, or in a list, in which case each has a `name`."""
    if "name" not in server and isinstance(servers, dict | None):
        return {**(servers or {}), SERVER: server}
    if "name" in server and isinstance(servers, list | None):
        others = [each for each in servers or () if not isinstance(each, dict) or each.get("name") != server["name"]]
        return [*others, server]
    raise InfoldError(f"the MCP servers in {path} are not laid out as expected")
