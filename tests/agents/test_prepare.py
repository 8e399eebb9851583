"""Where each agent's requests would go, and what it is told. No agent runs and no socket opens."""

import json
import shlex
import subprocess
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from infold.agents import claude, codex, gemini, generic, opencode
from infold.agents.config import parse_dotenv, parse_json, split_option
from infold.agents.launch import Launch
from infold.agents.trials.headless import HEADLESS, AgentCommand
from infold.errors import InfoldError
from infold.settings import Settings

GATEWAY = "https://gateway.example/team"


@pytest.fixture
def launch(tmp_path, monkeypatch):
    async def route(url):
        return f"proxy>{url}"

    async def ask(*args, cwd=None):
        code, output = launch.answers[args[0]]
        return subprocess.CompletedProcess(args, code, output, "")

    monkeypatch.setattr(codex, "SYSTEM_CONFIG", tmp_path / "system.toml")
    for name in ("project", "scratch"):
        (tmp_path / name).mkdir()
    env = {"HOME": str(tmp_path / "user"), "USERPROFILE": str(tmp_path / "user")}
    launch = Launch("agent", [], env, tmp_path / "project", Settings(home=tmp_path), tmp_path / "scratch", route)
    launch.ask = ask
    launch.answers = {"--version": (0, "2.1.358 (Claude Code)")}
    return launch


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def base_url(url):
    return {"env": {"ANTHROPIC_BASE_URL": url}}


def claude_settings(launch):
    (path,) = split_option(launch.args, "--settings")[0]
    return json.loads(Path(path).read_text())


def codex_overrides(launch):
    values = dict(override.split("=", 1) for override in split_option(launch.args, "-c")[0])
    return {key: tomllib.loads(f"v={value}")["v"] for key, value in values.items() if value[0] in '"['}


@pytest.mark.parametrize("layers", range(7))
async def test_claude_goes_where_its_highest_layer_of_settings_says(launch, layers):
    launch.args = ["-p", "hi"]
    sources = [
        lambda url: launch.env.update(ANTHROPIC_BASE_URL=url),
        lambda url: put(launch.home / ".claude.json", base_url(url)),
        lambda url: put(launch.home / ".claude/settings.json", "\ufeff" + json.dumps(base_url(url))),
        lambda url: put(launch.cwd / ".claude/settings.json", base_url(url)),
        lambda url: put(launch.cwd / ".claude/settings.local.json", base_url(url)),
        lambda url: launch.args.append(f"--settings={json.dumps(base_url(url))}"),
    ]
    for number, source in enumerate(sources[:layers], 1):
        source(f"{GATEWAY}{number}")
    await claude.prepare(launch)
    expected = f"proxy>{GATEWAY}{layers}" if layers else "proxy>https://api.anthropic.com"
    assert claude_settings(launch)["env"] == {"ANTHROPIC_BASE_URL": expected, "ENABLE_TOOL_SEARCH": "true"}
    assert launch.args[-2:] == ["-p", "hi"]


async def test_claude_keeps_the_users_own_settings_and_choices(launch):
    hook = {"hooks": [{"type": "command", "command": "date"}]}
    theirs = {
        "env": {"ENABLE_TOOL_SEARCH": "auto:5"},
        "permissions": {"allow": ["Read"]},
        "hooks": {"SessionStart": [hook]},
    }
    put(launch.cwd / "mine.json", theirs)
    launch.args = ["--settings", "mine.json", "--model", "sonnet[1m]"]
    await claude.prepare(launch)
    settings = claude_settings(launch)
    assert settings["env"]["ENABLE_TOOL_SEARCH"] == "auto:5"
    assert settings["permissions"]["allow"] == ["Read", "mcp__infold__unfold"]
    assert [entry.get("matcher") for entry in settings["hooks"]["SessionStart"]] == [None, "compact"]
    assert launch.args[-2:] == ["--model", "sonnet[1m]"]


@pytest.mark.parametrize("value", ["missing.json", "{not json"])
async def test_claude_settings_that_cannot_be_read_are_not_dropped(launch, value):
    launch.args = ["--settings", value]
    with pytest.raises(InfoldError, match="--settings"):
        await claude.prepare(launch)


async def test_a_project_chooses_claudes_upstream_only_once_it_is_trusted(launch):
    put(launch.cwd / ".claude/settings.json", base_url(GATEWAY))
    with pytest.raises(InfoldError, match="does not trust"):
        await claude.prepare(launch)
    put(launch.home / ".claude.json", {"projects": {launch.cwd.as_posix(): {"hasTrustDialogAccepted": True}}})
    await claude.prepare(launch)
    assert launch.env["ANTHROPIC_BASE_URL"] == f"proxy>{GATEWAY}"


async def test_claude_settings_that_are_switched_off_do_not_count(launch):
    put(launch.cwd / ".claude/settings.json", base_url(GATEWAY))
    launch.args = ["-p", "--setting-sources", "user"]
    await claude.prepare(launch)
    assert launch.env["ANTHROPIC_BASE_URL"] == "proxy>https://api.anthropic.com"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
async def test_a_gateway_in_settings_that_powershell_wrote_still_gets_the_key(launch, encoding):
    file = launch.home / ".claude/settings.json"
    file.parent.mkdir(parents=True)
    file.write_bytes(f"\ufeff{json.dumps(base_url(GATEWAY))}\r\n".encode(encoding))
    await claude.prepare(launch)
    assert launch.env["ANTHROPIC_BASE_URL"] == f"proxy>{GATEWAY}"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_settings_are_read_whichever_way_their_lines_end(end):
    assert parse_json(end.join(["// Mine.", '{"a": 1, // One.', "}"])) == {"a": 1}
    assert parse_dotenv(end.join(["# A=0", "B=1 # One.", "export C='2'"])) == {"B": "1", "C": "2"}


@pytest.mark.parametrize("typed", ["claude", "claude.cmd", "C:\\Tools\\Claude.EXE"])
def test_on_windows_an_agent_is_known_by_any_spelling_of_its_program(monkeypatch, typed):
    monkeypatch.setattr("infold.agents.launch.sys", SimpleNamespace(platform="win32"))
    assert AgentCommand.parse(shlex.quote(typed)).headless is HEADLESS["claude"]


async def test_signed_cloud_routes_are_sent_to_the_hook(launch):
    launch.env |= {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": GATEWAY}
    with pytest.raises(InfoldError, match="--via hook"):
        await claude.prepare(launch)
    await claude.prepare_hook(launch)
    assert launch.env["ANTHROPIC_BEDROCK_BASE_URL"] == GATEWAY
    launch.env["AWS_BEARER_TOKEN_BEDROCK"] = "dummy"
    await claude.prepare(launch)
    assert launch.env["ANTHROPIC_BEDROCK_BASE_URL"] == f"proxy>{GATEWAY}"
    assert "ANTHROPIC_BASE_URL" not in launch.env


@pytest.mark.parametrize("version", ["2.1.325 (Claude Code)", "2.1.99", "no idea"])
async def test_a_claude_too_old_for_the_hook_is_told_so(launch, version):
    launch.answers["--version"] = (0, version)
    with pytest.raises(InfoldError, match=r"needs Claude Code 2\.1\.326"):
        await claude.prepare_hook(launch)


async def test_a_company_proxy_does_not_get_loopback_requests(launch):
    put(launch.home / ".claude/settings.json", {"env": {"HTTPS_PROXY": GATEWAY, "NO_PROXY": ".corp"}})
    await claude.prepare(launch)
    assert claude_settings(launch)["env"]["NO_PROXY"] == ".corp,127.0.0.1"


async def test_codex_without_a_base_url_leaves_the_backend_to_its_login(launch):
    await codex.prepare(launch)
    assert codex_overrides(launch)["openai_base_url"] == "proxy>/v1"


async def test_codex_keeps_its_home_and_provider_and_changes_only_the_address(launch):
    put(launch.home / ".codex/config.toml", '[model_providers.corp]\nbase_url = "https://old.example"')
    put(launch.home / ".codex/work.config.toml", 'model_provider = "corp"')
    launch.args = ["exec", "-p", "work", f"-cmodel_providers.corp.base_url={GATEWAY}", "--", "-c is a prompt"]
    await codex.prepare(launch)
    ours = {key: value for key, value in codex_overrides(launch).items() if not key.startswith("mcp_servers.infold.")}
    assert ours == {"model_providers.corp.base_url": f"proxy>{GATEWAY}"}
    assert launch.args[-5:] == ["exec", "-p", "work", "--", "-c is a prompt"]
    assert "CODEX_HOME" not in launch.env


async def test_codex_is_not_started_on_a_guess(launch):
    launch.args = ["--oss"]
    await codex.prepare(launch)
    assert "proxy>" not in " ".join(launch.args)
    assert "goes around infold" in launch.notes[0]
    put(launch.home / ".codex/config.toml", "model_provider = ")
    with pytest.raises(InfoldError, match=r"config\.toml"):
        await codex.prepare(launch)


async def test_each_gemini_login_goes_to_its_own_backend(launch):
    put(launch.home / ".gemini/settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}} // mine')
    launch.env["GEMINI_API_KEY"] = "dummy"
    await gemini.prepare(launch)
    assert launch.env["CODE_ASSIST_ENDPOINT"] == "proxy>https://cloudcode-pa.googleapis.com"
    assert launch.env["GOOGLE_GEMINI_BASE_URL"] == "proxy>https://generativelanguage.googleapis.com"
    assert "GEMINI_CLI_AUTH_OVERRIDE" not in launch.env
    assert "gemini mcp add" in launch.notes[0]


def listing(*models):
    shown = [{"providerID": provider, "api": {"url": url, "npm": library}} for provider, url, library in models]
    return "".join(f"provider/model\n{json.dumps(model, indent=2)}\n" for model in shown)


@pytest.mark.parametrize("model", ["", "anthropic/claude"])
async def test_opencode_redirects_only_what_it_can_and_keeps_its_default_provider(launch, model):
    config = {"model": model, "provider": {"corp": {"options": {"baseURL": GATEWAY}}, "mixed": {}}}
    launch.answers["debug"] = (0, json.dumps(config, indent=2))
    launch.answers["models"] = (
        0,
        listing(
            ("anthropic", "", "@ai-sdk/anthropic"),
            ("corp", "https://vendor.example", "@ai-sdk/openai-compatible"),
            ("amazon-bedrock", GATEWAY, "@ai-sdk/amazon-bedrock"),
            ("mixed", "https://one.example", "@ai-sdk/openai"),
            ("mixed", "https://two.example", "@ai-sdk/openai"),
        ),
    )
    launch.env["OPENCODE_CONFIG_CONTENT"] = '{"permission": "ask", "provider": {"corp": {"options": {"timeout": 5}},}}'
    await opencode.prepare(launch)
    layer = json.loads(launch.env["OPENCODE_CONFIG_CONTENT"])
    anthropic = {"anthropic": {"options": {"baseURL": "proxy>https://api.anthropic.com/v1"}}} if model else {}
    assert layer["provider"] == {"corp": {"options": {"timeout": 5, "baseURL": f"proxy>{GATEWAY}"}}} | anthropic
    assert list(layer["permission"].items()) == [("*", "ask"), ("infold_*", "deny"), ("infold_unfold", "allow")]
    assert launch.notes[0].endswith("amazon-bedrock, mixed." if model else "amazon-bedrock, anthropic, mixed.")


async def test_no_default_displaces_a_gateway_that_is_set_in_another_way(launch):
    put(launch.cwd / ".env", f"# ANTHROPIC_BASE_URL=x\r\nexport GOOGLE_GEMINI_BASE_URL = {GATEWAY}\r\n")
    launch.env["OPENAI_API_BASE"] = GATEWAY
    await generic.prepare(launch)
    assert {name: url for name, url in launch.env.items() if "BASE" in name} == {
        "OPENAI_API_BASE": f"proxy>{GATEWAY}",
        "ANTHROPIC_BASE_URL": "proxy>https://api.anthropic.com",
    }
    assert ".env sets GOOGLE_GEMINI_BASE_URL" in launch.notes[0]


def test_comments_and_commas_inside_strings_stay():
    assert parse_json('{"a": "http://x/*y*/,]", /* b */ "c": [1,], // d\n}') == {"a": "http://x/*y*/,]", "c": [1]}
