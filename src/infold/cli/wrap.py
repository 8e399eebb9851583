"""`infold wrap`."""

from typing import Annotated

import typer

from infold.cli import options
from infold.cli.options import option
from infold.errors import SettingError

# So that `infold wrap claude --resume` needs no `--`.
CONTEXT_SETTINGS = {"ignore_unknown_options": True}
_PROXY_ONLY = ("record_dir", "holdout", "keep_warm", "keep_warm_cap", "manage_cache")


def command(
    context: typer.Context,
    agent: Annotated[
        list[str],
        typer.Argument(
            metavar="AGENT [-- ARGS]",
            help="`claude`, `codex`, `gemini`, `opencode` or `aider`; or, after `--`, any command that reads the "
            "usual base-URL variables.",
        ),
    ],
    via: Annotated[
        str | None, option("`proxy`, the default, or `hook`: a Claude Code plugin, no proxy.", "WAY")
    ] = None,
    mode: options.Mode = None,
    upstream: Annotated[str | None, option("Where requests go if the agent has no base URL of its own.", "URL")] = None,
    exclude_tools: options.ExcludeTools = None,
    project: Annotated[str | None, option("A label in the ledger. Default: this folder's name.", "NAME")] = None,
    record_dir: options.RecordDir = None,
    holdout: options.Holdout = None,
    keep_warm: options.KeepWarm = None,
    keep_warm_cap: options.KeepWarmCap = None,
    manage_cache: options.ManageCache = None,
) -> None:
    """Run a coding agent through infold, with the unfold tool. None of its settings files change."""
    import asyncio

    from infold import settings
    from infold.agents import process
    from infold.agents.wrap import wrap

    if via not in (None, "proxy", "hook"):
        raise SettingError(f"--via: expected proxy or hook, not {via!r}")
    if agent[0].startswith("-"):
        raise SettingError(f"there is no option {agent[0]}. The agent's own options go after its name")
    given = {name: value for name, value in context.params.items() if name != "agent" and value is not None}
    if via == "hook" and (name := next((name for name in _PROXY_ONLY if name in given), None)):
        raise SettingError(f"{_typed(name, True)[0]} needs the proxy, so it cannot go with --via hook")
    chosen = settings.load(**{name: value for name, value in given.items() if name != "via"})
    flags = [word for name, value in given.items() for word in _typed(name, value)]
    process.exit_like(asyncio.run(wrap(agent, chosen, via == "hook", flags)))


def _typed(name: str, value: object) -> list[str]:
    """An option as it is typed, for the command that resumes. A URL's password or key must not be printed."""
    flag = "--" + name.removesuffix("_dir").replace("_", "-")
    secret = name == "upstream" and any(sign in str(value) for sign in "@?")
    return [flag] if value is True else [flag, "URL" if secret else str(value)]
