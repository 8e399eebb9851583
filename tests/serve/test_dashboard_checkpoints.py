"""Checkpoints and warnings, in the dashboard and in `infold inspect`."""

import time

import pytest
from msgspec import structs
from support.dialects import CHAT, Step
from support.ledgers import record, row
from support.loopback import proxying
from support.pages import part_of, reading
from support.working import Work, source
from typer.testing import CliRunner

from infold import cli
from infold.engine import seals, way_back
from infold.store import retention
from infold.wire.model import Answer, Usage

NEEDS_INFOLD = "can no longer be resumed without infold"


@pytest.fixture
async def reader():
    async with reading() as reader:
        yield reader


def inspect(*arguments):
    return CliRunner().invoke(cli.build(), ["inspect", *arguments], catch_exceptions=False).output


def due_for_a_checkpoint():
    work = Work(mode="checkpoint", context_budget=16_000, remaining_calls=100)
    work.now = time.time() - 3600
    work.read(*range(6), output=700)  # Most of that is hidden thinking.
    work.chores(2)
    work.end_turn()
    work.now += 400
    return work


async def test_a_record_is_shown_beside_what_it_replaced(reader):
    work = due_for_a_checkpoint()
    work.chores()
    first, made = work.row, work.checkpoint
    work.chores(2)
    assert first.checkpoint.is_new and made.thinking > 0
    thinking = f"about {made.thinking:,} tokens of earlier thinking are no longer sent"

    assert "1 checkpoint" in await reader.text()
    assert "needs infold" in await reader.text("conversations")
    page = (await reader.get("inspect", id=first.conversation)).page
    assert f"{made.before:,} → {made.after:,} {made.thinking:,}" in part_of(page, "checkpoints")
    assert part_of(page, "calls").count(thinking) == 1
    assert f"id={made.key}" in page and NEEDS_INFOLD in page
    assert thinking in await reader.text("inspect", id=work.row.id)

    for id in made.key, made.text.splitlines()[0]:
        page = (await reader.get("inspect", id=id)).page
        assert part_of(page, "view") == " ".join(made.text.split())
        assert "def step_2_7(" in part_of(page, "original")
        assert thinking in page and NEEDS_INFOLD in page and f"id={first.id}" in page
        said = inspect(id, "--full")
        assert said.index(thinking) < said.index(NEEDS_INFOLD) < said.index("The record,")
        assert said.index("The record,") < said.index("What it replaced,") < said.rindex("def step_2_7(")
    assert (await reader.get("view.txt", id=made.key)).page == made.text
    assert f"Compacted history {made.originals[0]}" in await reader.text("inspect", id="step_2_7")

    said = inspect(first.conversation)
    assert said.count(f"`infold inspect {made.key}`") == said.count(thinking) == 1
    assert NEEDS_INFOLD in said and "/compact" in said

    retention.expire(work.engine.store, time.time() + 31 * retention.DAY)
    assert "The dropped history has expired" in await reader.text("inspect", id=made.originals[0])
    retention.purge(work.engine.store, time.time(), everything=False)
    assert "expired or been purged" in await reader.text("inspect", 404, id=made.key)
    assert thinking in await reader.text("inspect", id=first.conversation)


async def test_a_checkpoint_that_binds_no_thinking_leaves_the_user_free(reader, provider):
    async with proxying(provider, mode="checkpoint", context_budget=8000) as rig:
        reads = [Step(source(n), "Read", {"file_path": f"part_{n}.py"}) for n in range(14)]
        await rig.post(CHAT.path, CHAT.request(*reads))
        [sent] = await rig.rows()
    text = await reader.text("inspect", id=sent.conversation)
    assert "1 checkpoint" in text and NEEDS_INFOLD not in text


async def test_a_refused_checkpoint_is_shown_as_withdrawn_and_not_counted(reader):
    work = due_for_a_checkpoint()
    refused = work.engine.answered(work.prepare(), Answer(400))
    work.engine.second_try(refused, refused.answer)
    text = await reader.text("inspect", id=refused.row.conversation)
    assert "did not reach the model" in text
    assert "1 checkpoint" not in text and NEEDS_INFOLD not in text
    for said in await reader.text("inspect", id=work.checkpoint.key), inspect(work.checkpoint.key):
        assert "It was withdrawn" in said and NEEDS_INFOLD not in said


@pytest.mark.parametrize(
    ("warning", "advice"),
    [
        (way_back.DENIED, "Allow the tool"),
        (way_back.UNKNOWN_ID, "same INFOLD_HOME"),
        (way_back.GONE, "Give the client the tool back"),
        (seals.LOST, "compact it"),
        (seals.REFUSED, "compact it"),
        ("something that a later release says", "something that a later release says"),
    ],
)
async def test_a_warning_says_what_to_do_until_it_has_passed(reader, warning, advice):
    warned = row(warning=warning, time=time.time() - 3 * 86_400)
    record([warned, row(1, purpose="keep-warm", time=time.time() - 86_400)])
    for id in warned.id, warned.conversation:
        assert advice in await reader.text("inspect", id=id)
        assert advice in inspect(id)
    assert 'class="tag warn"' in (await reader.get("conversations")).page
    record([row(2)])
    assert 'class="tag warn"' not in (await reader.get("conversations")).page
    assert advice not in await reader.text("inspect", id=warned.conversation)


async def test_a_history_that_outgrows_the_window_is_told_of(reader):
    nearly = row(model="claude-haiku-4-5", baseline=Usage(input=190_000))
    record([nearly])
    assert "compact soon" in await reader.text("conversations")
    record([structs.replace(nearly, id="1" * 32, time=time.time(), baseline=Usage(input=200_000))])
    assert NEEDS_INFOLD in await reader.text("inspect", id=nearly.conversation)
