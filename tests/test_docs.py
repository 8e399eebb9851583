"""The manual is run. `console` and `python` blocks run as they stand. `sh` blocks need files, an agent or a server of
the reader's own, and run on stand-ins for those."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import fields
from pathlib import Path

import anthropic
import httpx2
import pytest
import typer.main
from support import commands as forks
from support.dialects import MESSAGES, results_in
from support.loopback import infold as run
from support.loopback import proxying
from support.samples import omits, rows
from support.sessions import Session, hits

import infold
from infold import cli, markers, settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/**/*.md"))]
# These install, test or benchmark the project, or need Docker or a real client. The scripts in .ci are their place.
# `infold demo` and the examples of `infold eval` are run by their own tests.
NOT_RUN = re.compile(
    r"\b((un)?install|demo|eval|pip|pytest|ruff|mypy|lint-imports|docker)\b|\.ci/|benchmarks/|infold\.example"
)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def shell_lines(page):
    lines = (line for _, text in blocks(page, "sh") for line in text.replace("\\\n", " ").splitlines())
    return [line for line in (each.partition(" #")[0].strip() for each in lines) if line and not NOT_RUN.search(line)]


def console_lines(text):
    return re.findall(r"^\$ (.*)", text, re.MULTILINE)


def repeats():
    """The plain examples of a command, after its first. They are forked, and only the first starts from nothing."""
    seen, found = set(), set()
    for page in PAGES:
        typed = [line for _, text in blocks(page, "console") for line in console_lines(text)]
        for line in typed + shell_lines(page):
            plain = re.fullmatch(r'infold ([a-z]+)[-\w .:/"]*', line)
            if not plain:
                continue
            if plain[1] in seen:
                found.add((page, line))
            seen.add(plain[1])
    return found


REPEATS = repeats()


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console", "python")], ids=name)
def test_examples_run(page, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in blocks(page, "console", "python"):
        commands = [[sys.executable, "-c", text]] if language == "python" else console_lines(text)
        for command in commands:
            if language == "console" and (page, command) in REPEATS:
                done = forks.run(shlex.split(command)[1:], b"", env, cwd=tmp_path)
            else:
                where = {"shell": language == "console", "cwd": tmp_path, "env": env}
                done = subprocess.run(command, input=b"", capture_output=True, check=False, **where)
            assert done.returncode == 0, (command, done.stderr.decode())


@pytest.fixture
async def reader(home, provider, tmp_path, monkeypatch):
    """A project, a past, and a PATH with no real agent. Gives stand-ins for the words that a reader would replace."""
    if os.name != "posix" or not (shutil.which("curl") and shutil.which("openssl")):
        pytest.skip("these examples are for a POSIX shell, with curl and openssl")
    project, programs = tmp_path / "project", tmp_path / "bin"
    programs.mkdir()
    python = shlex.quote(sys.executable)
    scripts = {"infold": f'exec {python} -m infold "$@"', "python": f'exec {python} "$@"'}
    scripts |= {"curl": f'exec {shutil.which("curl")} --fail "$@"', "openssl": f'exec {shutil.which("openssl")} "$@"'}
    for program, script in (scripts | dict.fromkeys(("claude", "codex", "browser"), "echo 9.9.9")).items():
        (programs / program).write_text(f"#!/bin/sh\n{script}\n")
        (programs / program).chmod(0o755)
    past = Session(project, start=time.time() - 60)
    for lines in 50, 100, 150:
        past.bash(f"grep -rn Timeout logs | head -{lines}", hits(lines))
    for file in home.parent / ".claude/projects/p/s.jsonl", project / "past/s.jsonl", project / "run.jsonl":
        past.done().write(file)
    request = MESSAGES.request(rows())
    for file in "request.json", "conversation.json", "chat.json":
        (project / file).write_text(json.dumps(request))
    (project / "my_agent.py").write_text("import os; os.environ['OPENAI_BASE_URL']")
    monkeypatch.chdir(project)
    given = {"PATH": programs, "BROWSER": "browser", "INFOLD_PORT": 0, "INFOLD_UPSTREAM": provider.url, "no_proxy": "*"}
    for variable, value in given.items():
        monkeypatch.setenv(variable, str(value))
    async with proxying(provider, record_dir="recordings") as rig:
        await rig.post(MESSAGES.path, request)
        yield {
            "http://localhost:11434": provider.url,
            "https://bedrock-runtime.us-east-1.amazonaws.com": provider.url,
            "http://127.0.0.1:8377": rig.proxy.url,
            "postgresql://infold:PASSWORD@db.internal/infold": "",
            "0.0.0.0": "127.0.0.1",
            " ID": f" {markers.id_of(rows())}",
        }


def start_line(line, exports, is_repeat, stdin):
    if is_repeat and not exports:
        return forks.start(shlex.split(line)[1:], os.environ, stdin, subprocess.STDOUT)
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(f"{exports}exec {line}", shell=True, **pipes)


def run_line(line, exports, is_repeat):
    """A server has worked once it says where it listens."""
    with Path(os.devnull).open() as nothing, start_line(line, exports, is_repeat, nothing) as process:
        if re.match("infold (proxy|dashboard)", line):
            said = process.stdout.readline().decode()
            process.kill()
            assert "http://127.0.0.1:" in said, (line, said)
        else:
            said = process.stdout.read().decode()
            process.wait()
            # The built-in compactors include two that are there to fail.
            assert process.returncode == (line == "infold conform") and "Traceback" not in said, (line, said)


@pytest.mark.parametrize("page", [page for page in PAGES if shell_lines(page)], ids=name)
async def test_shell_examples_run(page, reader):
    exports = ""
    for line in shell_lines(page):
        is_repeat = (page, line) in REPEATS
        for words, stand_in in reader.items():
            line = line.replace(words, stand_in)
        assert not re.search(r"://(?!127\.0\.0\.1:)", line), f"{line} needs a stand-in"
        if line.startswith("export "):
            exports += f"{line}\n"
        else:
            await asyncio.to_thread(run_line, line, exports, is_repeat)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_commands_in_prose_exist_with_their_flags(page):
    commands = typer.main.get_command(cli.build()).commands
    for command, rest in re.findall(r"`infold ([a-z]+)\b([^`]*)`", page.read_text(encoding="utf-8")):
        flags = {flag for each in commands[command].params for flag in each.opts + each.secondary_opts}
        assert set(re.findall(r"--[\w-]+", rest.partition(" -- ")[0])) <= flags | {"--help"}, (command, rest)


@pytest.mark.parametrize("page", [ROOT / "docs/own-agent.md"], ids=name)
async def test_the_attached_client_folds(page, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    examples = blocks(page, "py")
    for _, example in examples:
        exec(example, given := {"infold": infold, "anthropic": anthropic, "httpx2": httpx2})
        with given["client"] as client:
            messages = MESSAGES.request(rows())["messages"]
            await asyncio.to_thread(client.messages.create, model=MESSAGES.model, max_tokens=9, messages=messages)
    assert len(provider.received) == len(examples) > 0
    assert all(markers.id_of(rows()) in results_in(MESSAGES, got.body)[0] for got in provider.received)


async def test_the_example_plug_ins_work_once_registered(provider, tmp_path):
    page = ROOT / "docs/internals/extending.md"
    (tmp_path / "my_package.py").write_text("\n".join(text for _, text in blocks(page, "python")))
    groups = tomllib.loads(blocks(page, "toml")[0][1])["project"]["entry-points"]
    (info := tmp_path / "my_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "".join(f"[{group}]\n{key} = {value}\n" for group, points in groups.items() for key, value in points.items())
    )
    beats = "".join(f"heartbeat {n * 7919}\n" for n in range(2000))
    (tmp_path / "request.json").write_text(json.dumps(MESSAGES.request(beats)))
    agent = (
        "import os, sys, urllib.request as web; "
        "web.urlopen(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', open(sys.argv[1], 'rb').read()).read()"
    )
    command = ("wrap", "--upstream", provider.url, sys.executable, "-c", agent, tmp_path / "request.json")
    done = await asyncio.to_thread(run, *command, env={"PYTHONPATH": str(tmp_path)})
    assert "more heartbeats" in results_in(MESSAGES, provider.received[0].body)[0]
    assert done.stdout.startswith(MESSAGES.model.encode()), done.stderr


def test_the_example_canary_is_planted(tmp_path):
    (file := tmp_path / "canaries.toml").write_text(blocks(ROOT / "docs/compaction.md", "toml")[0][1])
    done = run("conform", "infold", "--rounds", 1, "--canaries", file)
    assert done.returncode == 0 and b"hard_constraint" in done.stdout and b"safety_rule" not in done.stdout


async def test_the_librarys_agent_loop_runs(provider):
    [(_, loop)] = blocks(ROOT / "docs/library.md", "py")
    with anthropic.Anthropic(base_url=provider.url, api_key="dummy") as client:
        given = {"infold": infold, "client": client, "model": MESSAGES.model, "my_tools": []}
        await asyncio.to_thread(exec, loop, given | {"messages": MESSAGES.request(rows())["messages"]})
    assert omits(results_in(MESSAGES, provider.received[0].body)[0])


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_reference_names_every_command_and_setting(home):
    page = ROOT / "docs/reference.md"
    names = [*(each for group in cli.COMMANDS.values() for each in group), *(f.name for f in fields(settings.Settings))]
    assert [each for each in names if f"`{each}`" not in page.read_text(encoding="utf-8")] == []
    home.mkdir()
    (home / "config.toml").write_text(blocks(page, "toml")[0][1])
    assert settings.load().mode == "append"
