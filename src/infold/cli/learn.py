"""`infold learn`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from infold.errors import InfoldError


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            help="Transcripts, recordings or folders of them. By default, the project's.",
            readable=False,
        ),
    ] = None,
    project: Annotated[Path, typer.Option(metavar="DIR", help="The project's folder.")] = Path(),
    apply: Annotated[bool, typer.Option("--apply", help="Write the change, instead of only showing it.")] = False,
    target: Annotated[Path, typer.Option(metavar="FILE", help="The instruction file, in the project.")] = Path(
        "CLAUDE.local.md"
    ),
    max_tokens: Annotated[
        int, typer.Option(metavar="N", min=1, help="Add no rule that would make the block larger.")
    ] = 800,
    retire: Annotated[bool, typer.Option("--retire", help="Remove the rules that never mattered.")] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="Have this model word the rules, through its provider's API.")
    ] = "",
    agent: Annotated[
        str, typer.Option(metavar="COMMAND", help="Have claude, codex, gemini, opencode or a command word them.")
    ] = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the loops that waste an agent's tokens, and write the rules that stop them."""
    from rich.console import Console
    from rich.progress import track

    from infold.learn import report, wording
    from infold.learn.run import learn

    if model and agent:
        raise InfoldError("Give --model or --agent, not both")
    if hasattr(sys.stdout, "reconfigure"):  # A rule may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="replace")
    errors = Console(stderr=True)
    result = learn(
        paths or [],
        project.expanduser().absolute(),
        target,
        cap=max_tokens,
        apply=apply,
        retire=retire,
        ask=wording.api(model) if model else wording.agent(agent) if agent else None,
        track=lambda files: track(files, "Reading", console=errors, transient=True, disable=not errors.is_terminal),
    )
    if as_json:
        print(json.dumps(report.as_json(result), indent=2))
    else:
        report.show(result, Console(markup=False, emoji=False, highlight=False))
    for warning in result.tally.warnings():
        print(warning, file=sys.stderr)
    if result.wording_error:
        raise InfoldError(f"The model failed to word the rules, so nothing was written: {result.wording_error}")
