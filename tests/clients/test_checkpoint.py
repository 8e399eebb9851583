"""Each real client passes a checkpoint, unfolds from its record, edits a file and resumes."""

import json
import random
import re

import pytest
from clients import drivers
from clients.machine import SOURCE, resume_command
from clients.scripted import DONE
from clients.work import edit_of_what_was_shown

pytestmark = pytest.mark.timeout(900)

RULE = "Never touch the folder named vault."
FACT = "the spare lease is held by heron-4471"
RECORD = re.compile(r"\[infold (\w+): unfold with a query to search all")
MOST_CHAPTERS = 12


def write_chapters(machine):
    """Files that are read whole, so that only a checkpoint can make the conversation shorter."""
    words = re.findall(r"[a-z]{4,}", random.__doc__)
    for number in range(MOST_CHAPTERS):
        chance = random.Random(number)
        lines = [f"def part_{number}_{n}():\n    return {' '.join(chance.choices(words, k=14))!r}" for n in range(150)]
        if number == 0:
            lines[75] += f"  # {FACT}"
        (machine.project / f"chapter{number}.py").write_text("\n".join(lines))


def record_id(turn):
    found = RECORD.search(json.dumps(turn.history))
    return found and found[1]


class Reader:
    """A model that reads chapters until it is shown a record. Then it takes the `next_steps`, one for each request."""

    def __init__(self, client, machine, chapters=MOST_CHAPTERS):
        self.reads = [client.read(machine.project / f"chapter{number}.py") for number in range(chapters)]
        path = machine.project / "steps.py"
        self.next_steps = [
            lambda turn: client.unfold(record_id(turn), query="spare lease"),
            lambda turn: client.read(path),
            lambda turn: edit_of_what_was_shown(client, path)(turn.results),
        ]

    def __call__(self, turn):
        if not record_id(turn):
            return self.reads.pop(0) if self.reads else DONE
        return self.next_steps.pop(0)(turn) if self.next_steps else DONE


def checkpoints_of(machine):
    return [row for row in machine.rows() if row.checkpoint and row.checkpoint.is_new]


def check_work_after_the_checkpoint(machine, provider):
    first, unfolded, *_ = [turn for turn in provider.turns if record_id(turn)]
    before = provider.turns[provider.turns.index(first) - 1]
    assert len(json.dumps(first.history)) < len(json.dumps(before.history)) / 2
    assert RULE in json.dumps(first.history)
    assert FACT in json.dumps(before.history)
    assert FACT not in json.dumps(first.history)
    assert FACT in unfolded.results[-1]
    assert (machine.project / "steps.py").read_text() == SOURCE.replace("+ 77\n", "- 77\n")
    assert len(checkpoints_of(machine)) == 1


def check_resuming(client, machine, provider, done):
    before = provider.turns[-1]
    provider.choose.next_steps.append(lambda turn: client.shell("echo resumed"))
    machine.wrap(*client.resume(resume_command(done), "Carry on."))
    after = provider.turns[-1]
    assert "resumed" in after.results[-1]
    assert after.results[:-1] == before.results
    assert after.history[0] == before.history[0]
    assert record_id(after) == record_id(before)
    if before.thinking:
        assert after.thinking == [True] * (len(before.thinking) + 2)  # None was dropped on the quiet.


@pytest.mark.parametrize(
    "kind", [drivers.Claude, drivers.Codex, drivers.Gemini, drivers.OpenCode], ids=lambda kind: kind.__name__
)
def test_a_checkpoint_in_the_middle_of_a_tool_loop(kind, machine, provider):
    client = kind()
    client.set_up(machine, provider)
    client.add_tool(machine)
    client.options = ("--context-budget", "40000")
    write_chapters(machine)
    provider.choose = Reader(client, machine)
    done = machine.wrap(*client.start(f"Read the chapters, then mend step 77. {RULE}"))
    check_work_after_the_checkpoint(machine, provider)
    check_resuming(client, machine, provider, done)


def test_a_checkpoint_at_the_end_of_a_turn_with_signed_thinking(machine, provider):
    client = drivers.Claude()
    client.set_up(machine, provider)
    write_chapters(machine)
    provider.choose = Reader(client, machine, chapters=10)
    machine.wrap(*client.start(f"Read the chapters. {RULE}"))
    assert checkpoints_of(machine) == []

    done = machine.wrap("claude", "--context-budget", "35000", "--", "--continue", "-p", "Now mend step 77.")
    first = next(turn for turn in provider.turns if record_id(turn))
    assert first.thinking == []
    assert "assistant" in [message["role"] for message in first.history]  # The last steps are replayed as they were.
    check_work_after_the_checkpoint(machine, provider)
    check_resuming(client, machine, provider, done)
