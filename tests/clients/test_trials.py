"""`infold eval` through the real clients, against a model that can answer only what it is shown."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from clients import drivers
from clients.machine import LOG

HARMFUL = f'"{sys.executable}" -S "{Path(__file__).parents[1] / "measure/trials/harmful_proxy.py"}"'


def trial(machine, provider, driver, prompts, *arguments, agent=""):
    def report_the_shard(results):
        shard = re.search(r"lost its lease on shard (\d+)", results[0])
        return driver.shell(f"echo {shard[1] if shard else 'unknown'} > answer.txt")

    driver.set_up(machine, provider)
    provider.script = [driver.shell("./soak"), report_the_shard]
    suite = machine.home / "suite.toml"
    task = {"name": "shard", "folder": str(machine.project), "prompt": prompts, "check": "grep -qx 7 answer.txt"}
    suite.write_text("[[task]]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in task.items()))
    command = [sys.executable, "-P", "-m", "infold", "eval", suite, "--agent", f"{driver.name} {agent}", "--yes"]
    done = subprocess.run([*command, "--json", *arguments], env=machine.env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    assert {path: path.read_bytes() for path in machine.settings} == machine.settings
    return json.loads(done.stdout)


@pytest.mark.timeout(900)
@pytest.mark.parametrize("driver", [drivers.Claude(), drivers.Codex()], ids=lambda driver: driver.name)
def test_a_harmful_arm_is_worse_a_twin_is_not_and_three_runs_are_too_few(machine, provider, driver):
    def run(repeats):
        arms = ["untouched", "twin=untouched", f"harmful={HARMFUL} {{port}} {{upstream}}"]
        options = [word for arm in arms for word in ("--arm", arm)]
        return trial(machine, provider, driver, "Which shard?", *options, "--repeats", str(repeats), "--margin", "0.4")

    assert [each["verdict"] for each in run(3)["comparisons"].values()] == ["too few runs, about 3 more needed"] * 2
    report = run(6)
    assert {name: arm["solved"] for name, arm in report["arms"].items()} == {"untouched": 6, "twin": 6, "harmful": 0}
    assert report["comparisons"]["twin"]["verdict"] == "no worse within the margin"
    assert report["comparisons"]["harmful"]["verdict"] == report["verdict"] == "worse"
    assert report["comparisons"]["twin"]["cost_ratio"]["estimate"] == pytest.approx(1, abs=0.01)
    assert len(provider.turns) == 3 * 6 * 3, "the first three repeats must not be paid for again"
    assert len({re.search(r"\[run \d+\]", json.dumps([turn.body, turn.history]))[0] for turn in provider.turns}) == 18


@pytest.mark.parametrize(
    ("driver", "agent"),
    [
        (drivers.Claude(), ""),
        (drivers.Codex(), ""),
        (drivers.Gemini(), " ".join(drivers.Gemini.flags)),
        (drivers.OpenCode(), ""),
    ],
    ids=["claude", "codex", "gemini", "opencode"],
)
def test_the_default_arms_over_two_turns(machine, provider, driver, agent):
    report = trial(machine, provider, driver, ["Which shard?", "Thank you."], "--repeats", "1", agent=agent)
    assert [(arm["solved"], arm["runs"]) for arm in report["arms"].values()] == [(1, 1), (1, 1)]
    assert all(arm["weighted_tokens"] for arm in report["arms"].values())
    second_turns = [turn for turn in provider.turns if "Thank you." in json.dumps(turn.history)]
    assert [len(turn.results) for turn in second_turns] == [2, 2], "each must go on with its own conversation"
    [untouched] = [turn for turn in second_turns if LOG in turn.results[0]]
    assert "infold__unfold" not in json.dumps([untouched.body, untouched.history])
    assert not [tool for tool in untouched.tools if "unfold" in tool]


def test_the_hook_is_metered_too(machine, provider):
    report = trial(machine, provider, drivers.Claude(), "Which shard?", "--repeats", "1", "--arm", "hook=--via hook")
    untouched, hook = report["arms"].values()
    assert (hook["solved"], hook["calls"]) == (1, 3)
    assert hook["cost"] < untouched["cost"]
