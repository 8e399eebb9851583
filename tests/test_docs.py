"""The manual is run. `console` and `python` blocks run as they stand. `sh` blocks need a key, a client or a server of
the reader's own, so their infold commands go through the real parser."""

import ast
import asyncio
import os
import re
import shlex
import subprocess
import sys
import tomllib
from dataclasses import fields
from pathlib import Path

import pytest
import typer.main
from anthropic import Anthropic
from support.dialects import MESSAGES, results_in
from support.samples import omits, rows

import infold
from infold import cli, settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def pages_with(*languages):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, *languages)], ids=lambda p: p.name)


@pages_with("console", "python")
def test_examples_run(page, tmp_path):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, text in blocks(page, "console", "python"):
        commands = [[sys.executable, "-c", text]] if language == "python" else re.findall(r"^\$ (.*)", text, re.M)
        for command in commands:
            done = subprocess.run(
                command, shell=language == "console", cwd=tmp_path, env=env, input=b"", capture_output=True, check=False
            )
            assert done.returncode == 0, (command, done.stderr.decode())


@pages_with("sh", "py", "toml")
def test_the_other_examples_are_accepted(page):
    program = typer.main.get_command(cli.build())
    for language, text in blocks(page, "sh", "py", "toml"):
        if language == "py":
            compile(text, page.name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif language == "toml":
            tomllib.loads(text)
        for line in re.findall(r"(?:^|[ /])infold ([a-z]+(?: [^|>&\n]*|$))", text.replace("\\\n", " "), re.M) * (
            language == "sh"
        ):
            name, *arguments = shlex.split(line, comments=True)
            command = program.commands[name]
            command.make_parser(command.context_class(command, **command.context_settings)).parse_args(arguments)


async def test_the_librarys_agent_loop_runs(provider):
    [(_, loop)] = blocks(ROOT / "docs/library.md", "py")
    with Anthropic(base_url=provider.url, api_key="dummy") as client:
        given = {"infold": infold, "client": client, "model": MESSAGES.model, "my_tools": []}
        await asyncio.to_thread(exec, loop, given | {"messages": MESSAGES.request(rows())["messages"]})
    assert omits(results_in(MESSAGES, provider.received[0].body)[0])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
    names = [*(name for group in cli.COMMANDS.values() for name in group), *(f.name for f in fields(settings.Settings))]
    assert [name for name in names if f"`{name}`" not in page.read_text(encoding="utf-8")] == []
    home.mkdir()
    (home / "config.toml").write_text(blocks(page, "toml")[0][1])
    assert settings.load().mode == "append"
