"""Suites, arms and agents as people write them, and as they get them wrong."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support.sessions import Session

from infold import settings
from infold.agents.trials.headless import AgentCommand
from infold.cli.trials.terms import wrapping_of
from infold.measure.trials import arms, schedule
from infold.measure.trials.suite import Task


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"check": None}, "task 'key': `check` is missing"),
        ({"prompt": None}, "task 'key': `prompt` is missing"),
        ({"name": None}, "task number 2: `name` is missing"),
        ({"name": "fine"}, "task 'fine': `name` is also that of an earlier task"),
        ({"folder": None}, "task 'key': `folder` is missing"),
        ({"folder": "nowhere"}, "task 'key': `folder` names"),
        ({"prompt": []}, "task 'key': `prompt` is an empty list"),
        ({"prompt": ["One.", 2]}, "task 'key': `prompt` must be text in quotes, not 2"),
        ({"setup": " "}, "task 'key': `setup` is empty"),
        ({"timeout": "5m"}, "task 'key': `timeout` must be a number of seconds above 0, not '5m'"),
        ({"timeout": True}, "task 'key': `timeout` must be a number"),
        ({"timeout": 0}, "task 'key': `timeout` must be a number"),
        ({"time_limit": 5}, "task 'key': `time_limit` is not a field. Did you mean `timeout`?"),
        ({"prompts": ["Go."]}, "task 'key': `prompts` is not a field. Did you mean `prompt`?"),
        ({"commit": "abc123"}, "task 'key': `commit` needs a git repository"),
    ],
)
def test_a_bad_suite_names_the_task_and_the_field(bench, change, message):
    bench.suite({"name": "fine"}, change)
    bench.trial(code=2)
    assert bench.err.startswith(f"infold: suite.toml: {message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has no [[task]] table"),
        (b"[task]\nname = 'x'", "in double brackets"),
        (b"[[tasks]]\nname = 'x'", "`tasks` stands outside"),
        (b"[[task]]\nname = x", "is not valid TOML: Invalid value (at line 2"),
        (b"[[task]]\nname = 'caf\xe9'", "line 2 is not UTF-8"),
    ],
)
def test_a_file_that_is_no_suite_is_named(bench, content, message):
    Path("suite.toml").write_bytes(content)
    bench.trial(code=2)
    assert "suite.toml" in bench.err and message in bench.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows_is_the_same_suite(bench, model, encoding):
    text = '[[task]]\nname = "café"\nfolder = "project"\nprompt = """\nOne.\nTwo."""\ncheck = "test -s answer.txt"\n'
    Path("suite.toml").write_text(text, encoding="utf-8")
    clean = bench.trial(agent="cat > answer.txt")
    Path("suite.toml").write_text(text, encoding=encoding, newline="\r\n")
    assert bench.trial(agent="cat > answer.txt") == clean


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--arm", "fast"], "--arm: expected NAME=OPTIONS"),
        (["--arm", "a=--mode quick"], "--arm a: --mode: expected"),
        (["--arm", "a=--effort low"], "Arguments for the agent follow --"),
        (["--arm", "a=--keep-warm yes"], "--arm a: 'yes' is no option"),
        (["--arm", "a=--project 'x"], "--arm a: no closing quotation"),
        (["--arm", "a=localhost:8787"], "a proxy's URL"),
        (["--arm", "a=http://"], "--arm a: the proxy's URL is not valid"),
        (["--arm", "a=", "--arm", "a=untouched"], "two arms are named 'a'"),
        (["--agent", "no-such-agent"], "there is no program 'no-such-agent'"),
        (["--task", "lock"], "no task is named 'lock'. There are key"),
        (["--margin", "10"], "--margin: expected a number from 0.01 to 0.99"),
        (["--points", "5"], "--points needs --transcripts"),
    ],
)
def test_a_bad_option_is_named_before_anything_runs(bench, arguments, message):
    bench.trial(*arguments, code=2)
    assert message in bench.err and len(bench.err.splitlines()) == 1


def test_an_arm_has_the_options_of_wrap():
    arm = arms.parse("mine=--mode lossless --exclude-tools 'a b' -- --effort low")
    assert arm.agent_arguments == ("--effort", "low")
    assert wrapping_of(arm).settings == settings.load(mode="lossless", exclude_tools="a b")
    assert wrapping_of(arms.parse("infold")).settings == settings.for_agents()
    assert wrapping_of(arms.parse("hook=--via hook")).by_hook


@pytest.mark.parametrize(
    ("given", "names"),
    [([], "untouched infold"), (["untouched"], "untouched infold"), (["x="], "untouched x"), (["y=", "x="], "y x")],
)
def test_the_baseline_comes_first(given, names):
    assert [arm.name for arm in arms.parse_all(given)] == names.split()


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("http://ann:secret@host/t/abcdefghijklmnop/v1?key=secret", "http://host/t//v1"),
        ("MY_API_KEY=secret agent --api-key=secret --ask 'Why?'", "MY_API_KEY= agent --api-key= --ask 'Why?'"),
    ],
)
def test_a_report_shows_commands_without_their_keys(command, shown):
    assert arms.without_secrets(command) == shown


def test_a_known_agent_gets_no_argument_that_the_user_did_not_give():
    assert AgentCommand.parse("codex --sandbox read-only").arguments == ("exec", "--sandbox", "read-only")
    assert AgentCommand.parse("codex exec").arguments == ("exec",)


def test_a_script_is_found_from_the_runs_folder_but_other_files_are_the_runs_own(bench):
    Path("agent.py").touch()
    assert AgentCommand.parse("python3 agent.py").arguments == (str(bench.folder / "agent.py"),)
    before = AgentCommand.parse("python3 agent.py")
    Path("agent.py").write_text("print()")
    assert AgentCommand.parse("python3 agent.py") != before
    assert AgentCommand.parse("aider agent.py").arguments == ("agent.py",)


@pytest.mark.parametrize("runner", ["", "python3 -u", "uv run", "uv run python", "npx tsx", "deno run -A"])
def test_a_script_is_found_and_its_edits_noticed_whatever_runs_it(bench, runner):
    Path("my agent").touch()
    line = f"{runner} './my agent' notes.txt"
    before = AgentCommand.parse(line)
    assert [before.program, *before.arguments][-2:] == [str(bench.folder / "my agent"), "notes.txt"]
    Path("my agent").write_text("print()")
    assert AgentCommand.parse(line) != before
    assert AgentCommand.parse(f"{runner} aider './my agent'").arguments[-1] == "./my agent"


def test_runs_are_paired_and_each_arm_goes_first_equally_often():
    tasks = [Task(name, ("Go.",), "true") for name in "abc"]
    jobs = schedule.plan(tasks, arms.parse_all([]), repeats=4)
    firsts, seconds = jobs[::2], jobs[1::2]
    assert len(set(jobs)) == 24
    assert [(job.task, job.repeat) for job in firsts] == [(job.task, job.repeat) for job in seconds]
    for task in tasks:
        assert sum(job.arm.name == "infold" for job in firsts if job.task == task) == 2


def test_the_manuals_examples_get_as_far_as_asking(bench, model, monkeypatch):
    """There they would need a real agent and real money."""
    page = (Path(__file__).parents[3] / "docs/trials.md").read_text(encoding="utf-8")
    Path("my-tasks.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    Path("fixtures/shop").mkdir(parents=True)
    commit = "git -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m Step"
    subprocess.run(f"git init -q && for n in 1 2 3 4; do {commit}; done", shell=True, check=True)
    for program in "claude", "codex", "their-proxy":
        (bench.project / program).touch(0o755)
    monkeypatch.setenv("PATH", f"{bench.project}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    Session().bash("./logs", bench.log).done().write(Path.home() / ".claude/projects/p/s.jsonl")

    commands = re.findall(r"^infold (eval .*)", page, re.MULTILINE)
    arms_table = page.partition("| `--arm` |")[2].partition("\n\n")[0]
    commands += [f"eval starter --agent claude --arm {arm}" for arm in re.findall(r"^\| `(.*?)`", arms_table, re.M)]
    assert len(commands) == 9
    for command in commands:
        assert bench.infold(*shlex.split(command)) == 2
        assert "Pass --yes" in bench.err, command
