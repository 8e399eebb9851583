"""`infold learn`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from infold.cli.options import Json, count, option, switch
from infold.errors import InfoldError


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            help="Transcripts, recordings or folders of them. Default: the project's.",
            readable=False,
        ),
    ] = None,
    project: Annotated[Path | None, option("The project's folder. Default: this one.", "DIR", Path)] = None,
    apply: Annotated[bool, switch("--apply", "Write the change, instead of only showing it.")] = False,
    target: Annotated[Path, option("The instruction file, in the project.", "FILE", Path)] = Path("CLAUDE.local.md"),
    max_tokens: Annotated[int, count("Add no rule that would make the block larger.", "TOKENS")] = 800,
    retire: Annotated[bool, switch("--retire", "Remove the rules that never mattered.")] = False,
    model: Annotated[str | None, option("Have this model word the rules, through its provider's API.", "NAME")] = None,
    agent: Annotated[
        str | None, option("Have `claude`, `codex`, `gemini`, `opencode` or a command word them.", "COMMAND")
    ] = None,
    as_json: Json = False,
) -> None:
    """Find the loops that waste an agent's tokens, and write the rules that stop them."""
    from infold.cli.common import console, print_json, progress
    from infold.learn import report, wording
    from infold.learn.run import learn

    if model and agent:
        raise InfoldError("give --model or --agent, not both")
    ask = None
    if model:
        ask = wording.api(model)
    elif agent:
        ask = wording.agent(agent)
    with progress() as bar:
        result = learn(
            paths or [],
            (project or Path()).expanduser().absolute(),
            target,
            cap=max_tokens,
            apply=apply,
            retire=retire,
            ask=ask,
            track=lambda files: bar.track(files, description="Reading"),
        )
    if as_json:
        print_json(report.as_json(result))
    else:
        report.show(result, console())
    for warning in result.tally.warnings():
        print(warning, file=sys.stderr)
    if result.wording_error:
        raise InfoldError(f"the model failed to word the rules, so nothing was written: {result.wording_error}")
