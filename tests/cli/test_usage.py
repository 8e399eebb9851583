"""Help, usage errors and completion."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from support.loopback import infold

from infold import cli

COMMANDS = typer.main.get_command(cli.build()).commands


@pytest.fixture
def run(monkeypatch, capsys):
    """The exit code, output and errors of a command that ends before it does any work."""
    monkeypatch.setenv("INFOLD_UPSTREAM", "http://127.0.0.1:1")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["infold", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize("line", ["", *(f"{name} -h" for name in COMMANDS)])
def test_help_shows_no_python(run, line):
    code, said, _ = run(line)
    assert code == 0 and "Usage: infold" in said
    assert [sign for sign in ("<", ">", "{", "[default", ": None") if sign in said] == []


def test_help_gives_a_default_once(run):
    assert run("conform -h")[1].count("Default: 5.") == 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("stat", "no such command 'stat'. Did you mean 'stats'? See `infold --help`"),
        ("claude --resume", "no such command 'claude'. Did you mean `infold wrap claude`?"),
        ("install --remote http://127.0.0.1:1/t/ann:0123456789abcdef", "the access token has a colon"),
        ("compact", "missing option '--budget'. See `infold compact --help`"),
        ("stats --days 0", "--days: expected a whole number of 1 or more, not '0'"),
        ("dashboard --port 1e3", "--port: expected a whole number from 0 to 65535, not '1e3'"),
        ("purge --older-than nan", "--older-than: expected a number of 0 or more, not 'nan'"),
        ("probe . --show all", "--show: expected lost or recoverable, not 'all'"),
        ("wrap --via air absent", "--via: expected proxy or hook, not 'air'"),
        ("wrap --resume absent", "no such option: --resume"),
        ("wrap absent --upstream ''", "--upstream: it is empty"),
        ("wrap absent --record ''", "--record: it is empty"),
        ("purge --tenant ''", "--tenant: it is empty"),
        ("unfold abc", "'abc' is not an id"),
    ],
)
def test_bad_usage_is_one_line_that_names_the_cause(run, line, said):
    code, printed, errors = run(line)
    assert (code, printed, errors.count("\n")) == (2, "", 1)
    assert errors.startswith(f"infold: {said}")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--keep-warm-cap 5", ["--keep-warm-cap does nothing without --keep-warm"]),
        ("--mode auto --context-budget 9000", ["--context-budget makes no checkpoints in auto mode"]),
        ("--mode checkpoint --context-budget 9000 --keep-warm --keep-warm-cap 5", []),
    ],
)
@pytest.mark.parametrize("command", ["wrap absent", "proxy"])
def test_a_flag_that_needs_another_says_so(command, flags, said):
    with socket.create_server(("127.0.0.1", 0)) as taken:  # So the proxy ends at once, as `wrap` does with no agent.
        env = {"INFOLD_PORT": str(taken.getsockname()[1]), "INFOLD_UPSTREAM": "http://127.0.0.1:1"}
        *warnings, _ = infold(*command.split(), *flags.split(), env=env).stderr.decode().splitlines()
    assert [each.removeprefix("infold: ").partition(". ")[0] for each in warnings] == said


def test_a_flag_takes_the_same_kind_of_value_on_every_command():
    kinds = {}
    for command in COMMANDS.values():
        for option in (each for each in command.params if each.param_type_name == "option"):
            assert option.is_flag != bool(option.metavar), option.opts
            kinds.setdefault(option.opts[0], set()).add(option.metavar)
    # `learn` needs the folder itself, whose name is the label elsewhere.
    assert {flag: each for flag, each in kinds.items() if len(each) > 1} == {"--project": {"NAME", "DIR"}}


@pytest.mark.parametrize(
    ("line", "mode", "arguments"),
    [
        ("tool --mode append --resume", "append", "--resume"),
        ("--mode=append tool -ch x", "append", "-ch x"),
        ("tool script.py --mode fast -h", None, "script.py --mode fast -h"),
        ("tool -p -- x", None, "-p -- x"),
        ("tool -- --mode fast", None, "--mode fast"),
        ("--keep-warm -- tool --mode fast", None, "--mode fast"),
    ],
)
def test_wrap_takes_nothing_from_among_the_agents_arguments(line, mode, arguments):
    given = COMMANDS["wrap"].make_context("wrap", line.split()).params
    assert (given["agent"], given["mode"], list(given["arguments"])) == ("tool", mode, arguments.split())


@pytest.mark.skipif(os.name != "posix", reason="the stand-in for the agent is a script with a #! line")
def test_a_repeated_flag_adds_up(tmp_path):
    (agent := tmp_path / "claude").write_text(
        f"#!{sys.executable}\nimport os, urllib.request as web\n"
        """body = b'{"model": "m", "messages": [{"role": "user", "content": "Hi"}]}'\n"""
        "try: web.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', body)\nexcept OSError: pass\n"
    )
    agent.chmod(0o755)
    done = infold("wrap", agent, "--exclude-tools", "a,b", "--exclude-tools", "c", "--upstream", "http://127.0.0.1:1")
    assert b"--exclude-tools a,b,c " in done.stderr


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_flags_and_values():
    offers = {
        "st": "statusline stats",
        "stats --cs": "--csv",
        "proxy --mode a": "append auto",
        "proxy --log-format j": "json",
        "wrap c": "claude codex cn copilot",
        "wrap claude --via h": "hook",
        "replay --scenario bound-k": "bound-keep-warm",
        "conform t": "truncation",
        "fold x": "",  # So bash goes on to file names.
    }
    script = 'eval "$(infold --show-completion)"\n' + "\n".join(
        f"COMP_WORDS=(infold {line}); COMP_CWORD={len(line.split())}; _infold_completion infold; echo ${{COMPREPLY[*]}}"
        for line in offers
    )
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    done = subprocess.run(["bash", "--norc", "-c", script], env=env, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == list(offers.values()), done.stderr
