"""Works out all that an install would change. It writes nothing, so the user can see it first."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import infold
from infold import __version__, settings
from infold.agents.config import parse_json, read_json
from infold.agents.install import changes, editing, managers
from infold.agents.install.addresses import FIRST_PORT, Ports, Remote
from infold.agents.install.changes import Change, Made
from infold.agents.install.journal import Journal, Service
from infold.agents.install.recipes import RECIPES, Extras
from infold.agents.launch import Launch
from infold.errors import InfoldError
from infold.serve import guard, upstream

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_NOT_FOR_THE_SERVICE = ("INFOLD_HOME", "INFOLD_HOOK_URL", "INFOLD_HOST", "INFOLD_PORT", "INFOLD_TOKEN", "INFOLD_TOKENS")
_FOR_THE_TOOL = ("INFOLD_HOME", "INFOLD_CONFIG", "INFOLD_TENANT")


@dataclass(frozen=True)
class Wishes:
    """What the user has asked for. What is left open stays as an earlier install had it."""

    agents: Sequence[str] = ()
    flags: Mapping[str, Any] = field(default_factory=dict)  # Settings for the service.
    has_manager: bool | None = None
    first_port: int = FIRST_PORT
    remote: Remote | None = None
    statusline: bool = False


@dataclass
class Plan:
    service: Service = field(default_factory=Service)
    remote: Remote | None = None
    changes: dict[str, list[Change]] = field(default_factory=dict)  # By agent.
    news: list[Made] = field(default_factory=list)  # Those of the changes that the files do not have yet.
    notes: list[str] = field(default_factory=list)


async def plan(wishes: Wishes, journal: Journal) -> Plan:
    for name in wishes.agents:
        if name not in RECIPES:
            raise InfoldError(f"infold can be installed for {', '.join(RECIPES)}, not {name!r}. Try `infold wrap`")
    made = Plan(remote=_remote(wishes, journal))
    environment = _service_environment(wishes, journal)
    ports = Ports(journal.service.listeners, wishes.first_port)
    extras = _extras(wishes, journal, made.remote, environment)

    with TemporaryDirectory(prefix="infold-", ignore_cleanup_errors=True) as scratch:
        # The agents are asked from an empty folder, so that no project's settings pass for the user's.
        route = made.remote.route if made.remote else ports.route
        chosen = settings.Settings() if made.remote else settings.for_agents(**wishes.flags)
        blank = Launch("", [], dict(os.environ), Path(scratch), chosen, Path(scratch), route)
        for name in dict.fromkeys([*journal.agents, *(wishes.agents or _in_use(blank))]):
            launch = replace(blank, program=shutil.which(name) or "", notes=[])
            try:
                await _add_agent(made, name, launch, extras, journal)
            except InfoldError as error:
                if name in wishes.agents:
                    raise InfoldError(f"{name}: {error}. Nothing was changed") from None
                made.notes.append(f"{name} is left as it is: {error}.")
    if not made.changes:
        none_found = f"none of {', '.join(RECIPES)} was found. Install one, or name it: `infold install claude`"
        raise InfoldError(" ".join(made.notes) or none_found)
    if not made.remote:
        manager = _manager(wishes, journal)
        made.service = Service(__version__, sys.executable, tuple(ports.listeners), environment, manager, stamp())
    return made


def stamp() -> str:
    """An upgrade from a clone may keep its version number, but not its files' times."""
    files = [Path(infold.__file__), settings.config_file()]
    return " ".join(str(file.stat().st_mtime_ns) for file in files if file.is_file())


async def _add_agent(made: Plan, name: str, launch: Launch, extras: Extras, journal: Journal) -> None:
    wanted = await RECIPES[name].changes(launch, extras)
    news = editing.preview(name, wanted, journal)
    made.changes[name] = wanted
    made.news += news
    made.notes += launch.notes


def _in_use(launch: Launch) -> list[str]:
    return [name for name, recipe in RECIPES.items() if shutil.which(name) or recipe.folder(launch).is_dir()]


def _remote(wishes: Wishes, journal: Journal) -> Remote | None:
    earlier = Remote.at(journal.remote) if journal.remote else None
    if wishes.remote is None:
        return earlier
    if journal.service.listeners or (earlier and earlier.url != wishes.remote.url):
        raise InfoldError("infold is installed with another proxy. Run `infold uninstall` first")
    return wishes.remote


def _manager(wishes: Wishes, journal: Journal) -> str:
    if wishes.has_manager is None and journal.service.listeners:
        return journal.service.manager
    if wishes.has_manager is False:
        return ""
    return managers.for_this_system()


def _service_environment(wishes: Wishes, journal: Journal) -> dict[str, str]:
    """infold's own variables and flags add to those of earlier installs. Those for the network are taken anew."""
    environment = {name: value for name, value in journal.service.environment.items() if name.startswith("INFOLD_")}
    for name, value in os.environ.items():
        is_setting = name.startswith("INFOLD_") and name not in _NOT_FOR_THE_SERVICE
        is_for_network = name.lower() in _PROXY_VARIABLES or name in upstream.CA_FILES
        if value.strip() and (is_setting or is_for_network):
            environment[name] = value
    for name, value in wishes.flags.items():
        environment[f"INFOLD_{name.upper()}"] = ",".join(value) if isinstance(value, list | tuple) else str(value)
    environment["INFOLD_HOME"] = str(settings.load().home)
    if settings.config_file().is_file():
        environment["INFOLD_CONFIG"] = str(settings.config_file())
    return environment


def _extras(wishes: Wishes, journal: Journal, remote: Remote | None, environment: Mapping[str, str]) -> Extras:
    def before_install(file: Path) -> dict[str, Any]:
        return parse_json(editing.unedited(str(file), journal) or "")

    extras = Extras(statusline=wishes.statusline or _has_statusline(journal), before_install=before_install)
    if remote:
        return replace(extras, tool_url=f"{remote.url}/infold/mcp", tool_headers={guard.HEADER: remote.token})
    if "INFOLD_STORE" in environment:
        raise InfoldError(
            f"INFOLD_STORE would have to be copied into your agents' settings. Set `store` in {settings.config_file()}"
        )
    return replace(extras, tool_variables={name: environment[name] for name in _FOR_THE_TOOL if name in environment})


def _has_statusline(journal: Journal) -> bool:
    """False once the user has put in a status line of their own."""
    earlier = (made.change for record in journal.edits for made in record.made)
    lines = (change for change in earlier if change.key == "statusLine")
    return any(changes.infolds_value(read_json(Path(line.file)), line) for line in lines)
