"""`infold conform`."""

import os
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from infold.cli.options import option
from infold.errors import InfoldError

if TYPE_CHECKING:
    from infold.measure.conformance import Report


class Form(StrEnum):
    anthropic = "anthropic"
    openai = "openai"


_TALK, _MODELS = "The conversation", "Models"
_COMPACTORS = (
    "`truncation`, `summary`, `checklist`, `infold`, a `module:object`, a shell command, or the OpenAI-compatible URL "
    "of a summarising model. Default: the four built-ins."
)


def command(
    compactors: Annotated[
        list[str] | None, typer.Argument(metavar="COMPACTOR", help=_COMPACTORS, show_default=False)
    ] = None,
    rounds: Annotated[int, option("How many times to compact. Default: 5.", "N", min=1)] = 5,
    budget: Annotated[int | None, option("In tokens. Default: a tenth of the conversation.", "N", min=1)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    out: Annotated[Path | None, option("Also write report.md, report.json and report.html here.", "DIR")] = None,
    self_check: Annotated[bool, typer.Option("--self-check", help="Show that the kit separates compactors.")] = False,
    transcript: Annotated[Path | None, option("Plant the canaries in this conversation.", "FILE", _TALK)] = None,
    canaries: Annotated[Path | None, option("Your own canaries, in JSON or TOML.", "FILE", _TALK)] = None,
    grow: Annotated[int, option("Tokens of conversation to add between rounds.", "N", _TALK, min=0)] = 0,
    seed: Annotated[int, option("Picks the conversation, phrasings and values.", "N", _TALK)] = 0,
    form: Annotated[Form, typer.Option(help="Of the seeded conversation.", rich_help_panel=_TALK)] = Form.anthropic,
    agent: Annotated[str | None, option("Have the model at this URL answer the probes.", "URL", _MODELS)] = None,
    model: Annotated[str, option("The model's name.", "NAME", _MODELS)] = "",
    key_env: Annotated[str | None, option("The variable that holds its API key.", "NAME", _MODELS)] = None,
) -> None:
    """Find what repeated compaction forgets. Exits with 1 on a flag, a cliff or an overrun budget."""
    import json

    from infold.cli.common import console
    from infold.measure import conformance
    from infold.measure.conformance import render, run
    from infold.measure.conformance.compactors import BUILT_IN

    if self_check and compactors:
        raise InfoldError("--self-check runs the built-in compactors, and takes no others")
    if key_env and not os.environ.get(key_env):
        raise InfoldError(f"--key-env: the variable {key_env} is not set")
    key = os.environ[key_env] if key_env else ""
    options: dict[str, Any] = {
        "messages": _messages(transcript) if transcript else None,
        "canaries": conformance.load_canaries(canaries) if canaries else None,
        "agent": conformance.LiveAgent(conformance.Model(agent, model, key)) if agent else None,
    }
    options |= {"rounds": rounds, "budget": budget, "grow": grow, "seed": seed, "form": form.value}
    reports = [conformance.conform(spec, model=model, key=key, **options) for spec in compactors or BUILT_IN]
    summary = render.as_json(reports)
    text = "\n\n".join(map(render.as_text, reports))
    if self_check:
        checks = run.separation(reports)
        summary |= {"passed": all(held for _, held in checks), "self_check": dict(checks)}
        text += "\n\n" + "\n".join(f"{'ok' if held else 'FAILED'}: {claim}" for claim, held in checks)
    console().print(json.dumps(summary, indent=2) if as_json else text, soft_wrap=True)
    if out:
        _write(out, reports, json.dumps(summary, indent=2))
    raise typer.Exit(0 if summary["passed"] else 1)


def _messages(path: Path) -> list[dict[str, Any]]:
    """A request's messages stay in their own form. Of a client's transcript, the longest conversation is used."""
    import contextlib
    import json

    from infold import transcripts

    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        given = json.loads(path.read_bytes())
        messages: list[dict[str, Any]] = given if isinstance(given, list) else given["messages"]
        if messages and all("role" in message and "parts" not in message for message in messages):
            return messages
    tally = transcripts.Tally()
    found = max((one.messages for one in transcripts.read([path], tally)), key=len, default=None)
    if not found:
        raise InfoldError(f"no conversation in {path}: {'; '.join(tally.skipped.values()) or 'it has no messages'}")
    return found


def _write(folder: Path, reports: Sequence["Report"], summary: str) -> None:
    from infold.measure.conformance import render

    pages = {"md": render.as_markdown(reports), "json": summary, "html": render.as_html(reports)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for suffix, text in pages.items():
            (folder / f"report.{suffix}").write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise InfoldError(f"cannot write the reports to {folder}: {error.strerror}") from None
