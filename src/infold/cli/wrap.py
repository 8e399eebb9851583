"""`infold wrap`."""

from typing import Annotated, Any

import typer

from infold import settings
from infold.cli import options, usage
from infold.cli.options import choice, option
from infold.errors import SettingError

_PROXY_ONLY = ("context_budget", "record_dir", "holdout", "keep_warm", "keep_warm_cap", "manage_cache")


class Command(usage.Command):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """After the agent's name, the first word that is not an option of infold's starts the agent's arguments."""
        flags = {name: each for each in self.get_params(ctx) for name in each.opts if name.startswith("-")}
        at, has_agent = 0, False
        while at < len(args) and args[at] != "--":
            name, joined, _ = args[at].partition("=")
            if name in flags:
                stands_alone = joined or getattr(flags[name], "is_flag", False)
                at += 1 if stands_alone else 2
            elif has_agent:
                return super().parse_args(ctx, [*args[:at], "--", *args[at:]])
            else:
                has_agent = not name.startswith("-")
                at += 1
        return super().parse_args(ctx, args)


def _agents() -> list[str]:
    from infold.agents.catalogue import AGENTS

    return list(AGENTS)


def command(
    context: typer.Context,
    agent: Annotated[
        str,
        typer.Argument(
            metavar="AGENT",
            help="`claude`, `codex`, `gemini`, `opencode`, `copilot`, `pi`, `qwen`, `kimi`, `cn`, `goose`, "
            "`aider`, one from your settings file, or any program that reads the usual base-URL variables.",
            autocompletion=_agents,
        ),
    ],
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="ARGS", help="The agent's own. Put `--` before them if the first is an option below."),
    ] = None,
    via: Annotated[
        str | None, choice("`proxy`, the default, or `hook`: a Claude Code plugin, no proxy.", "WAY", ("proxy", "hook"))
    ] = None,
    mode: options.AgentMode = None,
    context_budget: options.ContextBudget = None,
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

    from infold.agents import process
    from infold.agents.wrap import wrap

    flags = _flags(context)
    typed = [word for name, value in _given(context).items() for word in _typed(flags[name], value)]
    process.exit_like(asyncio.run(wrap([agent, *(arguments or ())], settings_of(context), via == "hook", typed)))


def settings_of(context: typer.Context) -> settings.Settings:
    """What this command's options come to. The arms of `infold eval` take theirs from here too."""
    given = _given(context)
    if given.pop("via", None) == "hook":
        for name in _PROXY_ONLY:
            if name in given:
                raise SettingError(f"{_flags(context)[name]} needs the proxy, so it cannot go with --via hook")
    chosen = settings.for_agents(**given)
    for warning in options.idle_flags(given, chosen):
        typer.echo(f"infold: {warning}", err=True)
    return chosen


def _flags(context: typer.Context) -> dict[str, str]:
    """Each option's flag, by the name of its parameter."""
    return {str(each.name): each.opts[0] for each in context.command.params if each.param_type_name == "option"}


def _given(context: typer.Context) -> dict[str, Any]:
    flags = _flags(context)
    return {name: value for name, value in context.params.items() if name in flags and value}


def _typed(flag: str, value: object) -> list[str]:
    """An option as it is typed, for the command that resumes. A URL's password or key must not be printed."""
    if value is True:
        return [flag]
    text = ",".join(value) if isinstance(value, list | tuple) else str(value)
    if flag == "--upstream" and ("@" in text or "?" in text):
        return [flag, "URL"]
    return [flag, text]
