"""`infold eval`."""

from pathlib import Path
from typing import Annotated

import typer

from infold import settings
from infold.cli.options import Json, count, option, switch
from infold.errors import InfoldError

_TASKS, _PAST = "Tasks", "Next steps in past conversations"
_ARM = (
    "A way to run the agent: options of `infold wrap`, `untouched`, or another proxy's URL or command. "
    "Arguments for the agent follow `--`. The first of several is the baseline. Default: `untouched` and `infold`."
)
_AGENT = (
    "`claude`, `codex`, `gemini` or `opencode`, with any arguments of its own, "
    "or any command that reads a prompt on standard input."
)
_FOR_TASKS = ("agent", "task", "repeats")
_FOR_TRANSCRIPTS = ("model", "points")


def command(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="SUITE",
            help="A TOML file of tasks, or `starter`. With `--transcripts`: files or folders. Default: your own.",
            readable=False,
        ),
    ] = None,
    arm: Annotated[list[str] | None, option(_ARM, "NAME=OPTIONS")] = None,
    margin: Annotated[
        float, option("The loss of success that you would accept.", "SHARE", settings.number(float, 0.01, 0.99))
    ] = 0.1,
    max_cost: Annotated[
        float | None, option("Stop once the trial has cost this much.", "DOLLARS", settings.number(float, 0))
    ] = None,
    jobs: Annotated[int, count("How many runs are under way at a time.", high=64)] = 2,
    out: Annotated[Path | None, option("Where results are kept. Default: under infold's home.", "DIR", Path)] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending.")] = False,
    as_json: Json = False,
    agent: Annotated[str | None, option(_AGENT, "COMMAND", panel=_TASKS)] = None,
    task: Annotated[
        list[str] | None, option("Only this task: a name or a glob. May be repeated.", "NAME", panel=_TASKS)
    ] = None,
    repeats: Annotated[int | None, count("Runs of each task in each arm. Default: 3.", high=1000, panel=_TASKS)] = None,
    transcripts: Annotated[
        bool, switch("--transcripts", "Run no tools: compare a model's next steps in past conversations.")
    ] = False,
    model: Annotated[str | None, option("The model to ask. Default: the recorded one.", "NAME", panel=_PAST)] = None,
    points: Annotated[int | None, count("How many steps to ask for. Default: 40.", high=10_000, panel=_PAST)] = None,
) -> None:
    """Find whether a live agent still succeeds through infold, and what it costs. Exits with 1 if it does worse."""
    from infold.cli import trials
    from infold.measure.trials.intervals import require_library

    for name in _FOR_TASKS if transcripts else _FOR_TRANSCRIPTS:
        if context.params[name]:
            raise InfoldError(f"--{name} {'does not go with' if transcripts else 'needs'} --transcripts")
    require_library()
    terms = trials.Terms(arm or [], margin, max_cost, out, yes, as_json)
    if transcripts:
        raise typer.Exit(trials.on_transcripts(paths or [], model, points or 40, jobs, terms))
    if not paths or len(paths) > 1:
        raise InfoldError("name one suite: a TOML file of tasks, or `starter` for the tasks that come with infold")
    if not agent:
        raise InfoldError("--agent is needed: claude, codex, gemini, opencode, or a command in quotes")
    raise typer.Exit(trials.on_tasks(paths[0], task or [], agent, repeats or 3, jobs, terms))
