"""One run of an agent, as each agent's module shapes it."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from infold.agents import config
from infold.errors import InfoldError
from infold.serve.upstream import VENDORS
from infold.settings import Settings
from infold.wire.base import Provider

SERVER = "infold"
# -P keeps the agent's project off the import path: it may well have a module named `mcp` or `json`.
PYTHON = (sys.executable, "-P", "-m")
MCP_COMMAND = (*PYTHON, "infold", "mcp")
TOOL_SERVER: dict[str, Any] = {"command": MCP_COMMAND[0], "args": list(MCP_COMMAND[1:])}  # As most agents spell it.
PATIENCE = 120  # Seconds for a helper process to start or answer, on a busy machine.


@dataclass
class Launch:
    program: str
    args: list[str]
    env: dict[str, str]
    cwd: Path
    settings: Settings
    scratch: Path
    """A private folder that lasts as long as the run."""
    route: Callable[[str], Awaitable[str]]
    """Starts a proxy in front of a base URL, and gives the base URL to use in its place.

    Without a URL, the proxy sends each login to its own backend, as `infold proxy` does.
    """
    notes: list[str] = field(default_factory=list)
    """What the user should know of this run."""
    routes_only: bool = False
    """Change the agent's base URL and nothing else: it gets no unfold tool and no hook."""
    installed: Collection[str] = ()
    """The addresses that `infold install` has written into agents' settings. `route` knows what is behind each."""
    private_route: Callable[[str], Awaitable[str]] | None = None
    """As `route`, for a proxy that only this run can call, and which may therefore sign with the user's credentials."""

    @property
    def home(self) -> Path:
        return Path(self.env.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())

    def upstream(self, provider: Provider) -> str:
        """Where a provider's requests go when the agent has no base URL of its own. It has no final /v1."""
        url: str = getattr(self.settings, f"{provider}_upstream") or self.settings.upstream or VENDORS[provider]
        return url.rstrip("/").removesuffix("/v1")

    async def redirect(self, variable: str, default: str, *, dotenv: Sequence[Path] = ()) -> None:
        """Point a base-URL variable at a proxy in front of its present value."""
        url = self.env.get(variable) or self._installed_in(dotenv, variable)
        if url or not self.left_to_dotenv(variable, dotenv):
            self.env[variable] = await self.route(url or default)

    def _installed_in(self, files: Sequence[Path], variable: str) -> str:
        """The variable's value, if the first file to set it has it from `infold install`."""
        values = (config.read_dotenv(file).get(variable) for file in files)
        url = next(filter(None, values), "")
        return url if self.is_installed(url) else ""

    def is_installed(self, url: str) -> bool:
        return any(f"{url}/".startswith(f"{address}/") for address in self.installed)

    def left_to_dotenv(self, variable: str, files: Sequence[Path]) -> bool:
        """Whether a .env file sets the variable, which is then left alone, with a note.

        Only the program knows if it trusts that file. A wrong guess either way would send a key to the wrong host.
        """
        file = next((path for path in files if variable in config.read_dotenv(path)), None)
        if file:
            self.notes.append(f"{file} sets {variable}, so that traffic goes around infold. Export it to include it.")
        return file is not None

    @staticmethod
    def no_proxy(env: Mapping[str, str]) -> dict[str, str]:
        """The variables that keep requests for infold away from a company's HTTP proxy, if there is one."""
        if not any(env.get(name) for name in env if name.lower() in ("http_proxy", "https_proxy", "all_proxy")):
            return {}
        hosts = env.get("no_proxy") or env.get("NO_PROXY") or ""
        if hosts != "*" and "127.0.0.1" not in hosts:
            hosts = f"{hosts},127.0.0.1".lstrip(",")
        return {"no_proxy": hosts, "NO_PROXY": hosts}

    def upwards(self, *names: str) -> list[Path]:
        """These names in the working folder, in each folder above it, and in the home folder."""
        return [folder / name for folder in (self.cwd, *self.cwd.parents, self.home) for name in names]

    def write(self, name: str, value: object) -> str:
        """JSON goes to the agent in a file: arguments are visible to other users, and cmd.exe mangles quotes."""
        path = self.scratch / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(value), encoding="utf-8")
        return str(path)

    async def ask(self, *args: str, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        """Run one of the agent's own commands, for what only the agent can tell."""
        try:
            return await asyncio.to_thread(
                subprocess.run,
                [self.program, *args],
                env=dict(self.env),
                cwd=cwd or self.cwd,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=PATIENCE,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise InfoldError(f"`{shell_line([self.program, *args])}` did not answer: {error}") from error

    async def version(self) -> tuple[int, ...]:
        """Empty if the agent does not say."""
        found = re.search(r"\d+(?:\.\d+)+", (await self.ask("--version")).stdout)
        return tuple(map(int, found[0].split("."))) if found else ()


def split_base(url: str) -> tuple[str, str]:
    """Only the origin is swapped for the proxy's, so the agent builds the very paths that it would have."""
    url = url.strip()
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            origin = f"{parts.scheme}://{parts.netloc}"
            return origin, url[len(origin) :]
    variables = [name for name, value in os.environ.items() if url and value.strip() == url]
    source = variables[0] if variables else "a base URL in the agent's settings"
    raise InfoldError(f"{source} is not a valid http:// or https:// URL")


def origin_and_rest(url: str, installed: Mapping[str, str]) -> tuple[str, str]:
    """Looks through an address of `infold install`'s service, to the origin behind it. No URL gives no origin."""
    if not url:
        return "", ""
    origin, rest = split_base(url)
    return installed.get(origin, origin), rest


def host_of(origin: str) -> str:
    """An origin as it may be printed: with no password."""
    if not origin:
        return "the provider that the agent is logged in to"
    return urlsplit(origin).netloc.rpartition("@")[2]


def program_name(program: str) -> str:
    """What an agent is known by. On Windows it may be typed as Claude.exe, or as npm's claude.cmd."""
    if sys.platform == "win32":
        return PureWindowsPath(program).stem.lower()
    return Path(program).name


def shell_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
