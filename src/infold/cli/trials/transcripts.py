"""`infold eval --transcripts`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from infold import transcripts
from infold.cli import common
from infold.cli.trials.terms import Terms, exit_code, say, wrapping_of
from infold.errors import InfoldError
from infold.library import tool
from infold.live import Model
from infold.measure.money import money
from infold.measure.replay.script import Script
from infold.measure.trials import arms
from infold.measure.trials.journal import Journal
from infold.measure.trials.next_steps import report
from infold.measure.trials.next_steps.points import Playback, Point, Sample
from infold.measure.trials.next_steps.runner import Runner
from infold.phrasing import counted
from infold.policy import models
from infold.settings import Settings
from infold.transcripts import Conversation

_HOW_TO_REACH = (
    "To include them, set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL, or name a model with --model."
)


def on_transcripts(paths: Sequence[Path], model: str | None, count: int, parallel: int, terms: Terms) -> int:
    """Gives the exit code."""
    settings = _settings(terms.arms)
    if model:
        Model.named(model)  # A missing key shows before the long reading.
    with ExitStack() as ending:
        scratch = ending.enter_context(TemporaryDirectory(prefix="infold-eval-", ignore_cleanup_errors=True))
        playback = ending.enter_context(closing(Playback(replace(settings, home=Path(scratch)))))
        sample = _sample(playback, paths or common.own_transcripts(), count, model or "")
        folder = terms.folder("transcripts", *(str(path.absolute()) for path in paths))
        journal = ending.enter_context(closing(Journal(folder)))
        runner = Runner(journal, terms.budget(journal), partial(tool.answer, playback.engine))
        if pending := runner.pending(sample.points):
            terms.get_consent(_plan(runner, pending), runner.budget)
        with common.progress() as bar:
            line = bar.add_task("Asking", total=len(sample.points))
            runner.run(sample.points, parallel, partial(bar.advance, line))
    halt = runner.halt
    stopped = halt.why if halt else ""
    results = report.Report(
        runner.outcomes, sample.unchanged, runner.refusals, terms.margin, runner.budget.spent, stopped, folder
    )
    report.write(results)
    if terms.as_json:
        common.print_json(report.as_json(results))
    elif runner.outcomes or not (halt and halt.is_fault):
        report.show(results, common.console())
    return exit_code(results.verdict, halt)


def _settings(given: Sequence[str]) -> Settings:
    *others, arm = arms.parse_all(given)
    wrapping = wrapping_of(arm)
    if [each.kind for each in (*others, arm)] != ["untouched", "infold"] or arm.agent_arguments or wrapping.by_hook:
        raise InfoldError("--transcripts takes one --arm, with options for infold's proxy only")
    return wrapping.settings


def _sample(playback: Playback, paths: Sequence[Path], count: int, model: str) -> Sample:
    tally = transcripts.Tally()
    out_of_reach: set[str] = set()
    with common.progress() as bar:
        bar.add_task("Reading and folding", total=None)
        conversations = transcripts.read(paths, tally)
        sample = playback.sample(conversations if model else _within_reach(conversations, out_of_reach), count, model)
    for warning in tally.warnings():
        say(warning)
    if out_of_reach:
        say(f"Passed over the conversations on {', '.join(sorted(out_of_reach))}. {_HOW_TO_REACH}")
    if not sample.points:
        files = counted(tally.files_read, "transcript")
        raise InfoldError(f"found no point in {files} at which infold would have changed the history")
    return sample


def _within_reach(conversations: Iterable[Conversation], out_of_reach: set[str]) -> Iterator[Conversation]:
    """Those whose own model can be asked. The names of the other models are added to `out_of_reach`."""
    for conversation in conversations:
        name = conversation.model or Script(conversation).model
        if _can_ask(name):
            yield conversation
        else:
            out_of_reach.add(name)


def _can_ask(name: str) -> bool:
    try:
        model = Model.named(name)
    except InfoldError:
        return False
    # A conversation with Gemini must not go to OpenAI merely because there is a key for it.
    return model.host != "api.openai.com" or models.of(name).vendor == "openai"


def _plan(runner: Runner, points: Sequence[Point]) -> list[str]:
    asked = [Model.named(name) for name in sorted({point.model for point in points})]
    tokens = sum(2 * point.full_tokens + point.folded_tokens for point in points)
    estimate = runner.estimate(points)
    cost = "at a price that is not known" if estimate is None else f"for about {money(estimate)}"
    return [
        f"{counted(len(points), 'point')} to ask at, three times each: about {tokens:,} tokens, {cost}.",
        *(f"Your past conversations are sent to {each.name} at {each.host}. No tool is run." for each in asked),
    ]
