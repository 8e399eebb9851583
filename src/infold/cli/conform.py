"""`infold conform`."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from infold.cli.options import Json, choice, count, option, switch
from infold.errors import InfoldError

if TYPE_CHECKING:
    from infold.measure.conformance import Report


_TALK, _MODELS = "The conversation", "Models"
_COMPACTORS = (
    "`infold`, a `module:object`, a shell command, or the OpenAI-compatible URL of a summarising model. To compare "
    "with: `truncation` keeps the newest steps, `summary` the start of each line, and `checklist` the user's short "
    "lines. Default: `infold` and those three."
)


def _built_in() -> list[str]:
    from infold.measure.conformance.compactors import BUILT_IN

    return list(BUILT_IN)


def command(
    compactors: Annotated[
        list[str] | None, typer.Argument(metavar="COMPACTOR", help=_COMPACTORS, autocompletion=_built_in)
    ] = None,
    rounds: Annotated[int, count("How many times to compact.")] = 5,
    budget: Annotated[int | None, count("For each round. Default: a tenth of the conversation.", "TOKENS")] = None,
    as_json: Json = False,
    out: Annotated[Path | None, option("Also write report.md, report.json and report.html here.", "DIR", Path)] = None,
    self_check: Annotated[bool, switch("--self-check", "Show that this test tells good compactors from bad.")] = False,
    transcript: Annotated[
        Path | None, option("Use this conversation, not a made-up one.", "FILE", Path, panel=_TALK)
    ] = None,
    canaries: Annotated[
        Path | None, option("Your own rules, facts and goals to plant, in JSON or TOML.", "FILE", Path, panel=_TALK)
    ] = None,
    grow: Annotated[int, count("How much conversation to add between rounds.", "TOKENS", 0, panel=_TALK)] = 0,
    seed: Annotated[int, count("Picks the conversation, phrasings and values.", "N", 0, panel=_TALK)] = 0,
    form: Annotated[
        str,
        choice("Of the made-up conversation: `anthropic` or `openai`.", "API", ("anthropic", "openai"), panel=_TALK),
    ] = "anthropic",
    agent_url: Annotated[str | None, option("Ask the model there what it still knows.", "URL", panel=_MODELS)] = None,
    model: Annotated[str | None, option("The model to ask for, at either URL.", "NAME", panel=_MODELS)] = None,
    key_env: Annotated[str | None, option("The variable that holds its API key.", "NAME", panel=_MODELS)] = None,
) -> None:
    """Find what repeated compaction forgets. Exits with 1 if the compactor fails."""
    from infold.measure import conformance
    from infold.measure.conformance import render, run

    if self_check and compactors:
        raise InfoldError("--self-check runs the built-in compactors, and takes no others")
    if key_env and not os.environ.get(key_env):
        raise InfoldError(f"--key-env: the variable {key_env} is not set")
    model, key = model or "", os.environ[key_env] if key_env else ""
    options: dict[str, Any] = {
        "messages": _messages(transcript) if transcript else None,
        "canaries": conformance.load_canaries(canaries) if canaries else None,
        "agent": conformance.LiveAgent(conformance.Model(agent_url, model, key)) if agent_url else None,
    }
    options |= {"rounds": rounds, "budget": budget, "grow": grow, "seed": seed, "form": form}
    reports = [conformance.conform(spec, model=model, key=key, **options) for spec in compactors or _built_in()]
    summary = render.as_json(reports)
    text = "\n\n".join([*map(render.as_text, reports), render.LEGEND])
    if self_check:
        checks = run.separation(reports)
        summary |= {"passed": all(held for _, held in checks), "self_check": dict(checks)}
        text += "\n\n" + "\n".join(f"{'ok' if held else 'FAILED'}: {claim}" for claim, held in checks)
    print(json.dumps(summary, indent=2) if as_json else text)
    if out:
        _write(out, reports, json.dumps(summary, indent=2))
    raise typer.Exit(0 if summary["passed"] else 1)


def _messages(path: Path) -> list[dict[str, Any]]:
    """A request's messages stay in their own form. Of a client's transcript, the longest conversation is used."""
    from infold import transcripts

    with suppress(OSError, ValueError, LookupError, TypeError):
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
