"""`infold install` and `uninstall` in a temporary home. Real agents go through them in tests/clients."""

import asyncio
import json
import plistlib
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import closing
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import aiohttp
import msgspec
import pytest
from support import ledgers, systemd
from support.dialects import MESSAGES
from support.loopback import proxying

from infold import atomic, cli, settings
from infold.agents.catalogue import AGENTS, CLAUDE_BY_HOOK
from infold.agents.config import parse_json, read_dotenv
from infold.agents.install import checks, files, installing, journal, managers, service
from infold.agents.install.journal import Listener, Service
from infold.agents.summary import Summary
from infold.agents.wrap import prepared
from infold.errors import InfoldError
from infold.store import open_store
from infold.wire.model import Usage

ANALYZER = shutil.which("systemd-analyze")
GATEWAY = "https://me:hunter2@gateway.example/team"
TOKEN = "a-token-of-twenty-chars"
CLAUDE = (
    '\ufeff// Mine.\r\n{\r\n\t"env": {"ANTHROPIC_BASE_URL": "URL"}, // Work.\r\n'
    '\t"statusLine": {"command": "mine"},\r\n}'
)
OPENCODE = """
model = {"providerID": "anthropic", "api": {"npm": "@ai-sdk/anthropic"}}
print(json.dumps({"model": "anthropic/claude"} if "config" in sys.argv else model, indent=2))
"""


def run(*words):
    cli.build(words[0])(list(words), standalone_mode=False)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def faults():
    return [each for each in checks.examine(journal.load()) if each.state != "ok"]


@pytest.fixture
def user(fake, home, monkeypatch):
    """A home with all four agents set up."""
    user = home.parent
    monkeypatch.setenv("GEMINI_API_KEY", "dummy")
    fake("opencode", OPENCODE)
    put(user / "dotfiles/claude.json", CLAUDE.replace('URL"}', f'{GATEWAY}"}}'))
    (user / ".claude").mkdir()
    (user / ".claude/settings.json").symlink_to(user / "dotfiles/claude.json")
    put(user / ".codex/config.toml", '# Mine.\nmodel = "gpt"\n\n[tui]\ntheme = "dark" # Yes.\n')
    put(user / ".gemini/settings.json", "{}")
    put(user / ".config/opencode/opencode.jsonc", '// Mine.\n{"permission": "ask"}')
    return user


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def claude_settings(user):
    return parse_json((user / ".claude/settings.json").read_text("utf-8-sig"))


def test_all_agents_are_installed_and_the_home_comes_back_as_it_was(user, capsys):
    before = contents(user)
    run("install", "--yes", "--no-service", "--statusline")
    shown = capsys.readouterr().out
    assert 'in place of "https://***@gateway.example/team"' in shown
    assert "hunter2" not in shown

    behind = {origin: address for address, origin in journal.load().upstreams.items()}
    claude = claude_settings(user)
    assert claude["env"]["ANTHROPIC_BASE_URL"] == behind[GATEWAY.removesuffix("/team")] + "/team"
    assert "statusline" in claude["statusLine"]["command"]
    assert (user / ".claude/settings.json").is_symlink()
    assert json.loads((user / ".claude.json").read_text())["mcpServers"]["infold"]["alwaysLoad"]
    assert tomllib.loads((user / ".codex/config.toml").read_text())["openai_base_url"] == behind[""] + "/v1"
    gemini = behind["https://generativelanguage.googleapis.com"]
    assert read_dotenv(user / ".gemini/.env") == {"GOOGLE_GEMINI_BASE_URL": gemini}
    opencode = parse_json((user / ".config/opencode/opencode.jsonc").read_text())
    assert opencode["provider"]["anthropic"]["options"]["baseURL"] == behind["https://api.anthropic.com"] + "/v1"
    assert opencode["permission"] == {"*": "ask", "infold_*": "deny", "infold_unfold": "allow"}
    assert journal.location().stat().st_mode & 0o077 == 0

    installed = contents(user)
    run("install", "--yes")
    assert "Nothing needs to change" in capsys.readouterr().out
    assert contents(user) == installed
    for _ in range(2):
        run("uninstall", "--yes")
        assert contents(user) == before


def test_nothing_changes_without_a_yes(user, capsys):
    before = contents(user)
    with pytest.raises(InfoldError, match="Pass --yes"):
        run("install", "--no-service")
    assert "set openai_base_url to" in capsys.readouterr().out
    assert contents(user) == before


def test_a_status_line_of_the_users_stays_unless_they_ask(user):
    run("install", "claude", "--yes", "--no-service")
    assert claude_settings(user)["statusLine"] == {"command": "mine"}


def test_one_agent_can_leave_and_later_edits_stay(user, capsys):
    run("install", "claude", "codex", "--yes", "--no-service")
    config = user / ".codex/config.toml"
    config.write_text(config.read_text().replace('"gpt"', '"newer"'))
    run("uninstall", "codex", "--yes")
    assert config.read_text().strip() == '# Mine.\nmodel = "newer"\n\n[tui]\ntheme = "dark" # Yes.'
    assert journal.load().agents == ["claude"]

    path = user / ".claude/settings.json"
    path.write_bytes(path.read_bytes().replace(b'/team"', b'/other"'))
    run("uninstall", "--yes")
    assert "still hold infold's address" in capsys.readouterr().out


@pytest.mark.parametrize("steps", [("install", "uninstall"), ("install", "install"), ("uninstall", "uninstall")])
def test_a_kill_at_any_write_is_mended_by_running_either_command(user, steps, monkeypatch):
    killed, then = steps
    words = {"install": ("install", "claude", "codex", "--yes", "--no-service"), "uninstall": ("uninstall", "--yes")}
    replace = Path.replace
    (user / "infold").mkdir()
    before = contents(user)
    for writes in count():
        if killed == "uninstall":
            run(*words["install"])
        left = iter(range(writes))

        def replace_or_die(draft, file, left=left):
            if next(left, None) is None:
                raise SystemExit("killed")
            return replace(draft, file)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_die)
            try:
                run(*words[killed])
            except SystemExit:
                pass
            else:
                break
        run(*words[then])
        if then == "install":
            assert claude_settings(user)["permissions"]["allow"] == ["mcp__infold__unfold"]
            run(*words["uninstall"])
        assert contents(user) == before, writes
    assert writes > 3


@pytest.mark.parametrize(
    ("agent", "file", "text", "cause"),
    [
        ("claude", ".claude.json", '{"a": ', r"\.claude\.json is not valid"),
        ("codex", ".codex/config.toml", 'model_provider = "ollama"', "no setting for the address"),
        ("claude", ".claude/settings.json", '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}', "signs its requests"),
        ("cursor", "unused", "", "not 'cursor'"),
    ],
)
def test_an_agent_that_cannot_be_installed_is_refused_with_its_cause(user, agent, file, text, cause):
    put(user / file, text)
    before = contents(user)
    with pytest.raises(InfoldError, match=cause):
        run("install", agent, "--yes", "--no-service")
    assert contents(user) == before


def test_a_new_dotenv_file_never_hides_the_one_with_the_key(user):
    put(user / ".env", "GEMINI_API_KEY=dummy\n")
    run("install", "gemini", "--yes", "--no-service")
    assert not (user / ".gemini/.env").exists()
    assert list(read_dotenv(user / ".env")) == ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]


def test_no_agent_is_sent_to_a_service_that_does_not_start(user, fake, monkeypatch):
    monkeypatch.setattr(managers, "for_this_system", lambda: "systemd")
    monkeypatch.setattr(installing, "STARTS_WITHIN", 0)
    before = contents(user)
    with pytest.raises(InfoldError, match="--no-service"):
        run("install", "claude", "--yes")
    fake("systemctl", "")
    with pytest.raises(InfoldError, match="journalctl"):
        run("install", "claude", "--yes", "--port", "28400")
    assert contents(user) == before


async def test_the_service_starts_on_demand_and_again_after_a_kill(user, provider, tmp_path):
    put(user / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": provider.url}}))
    with systemd.standing_in(tmp_path / "bin", tmp_path) as kill_service:
        await asyncio.to_thread(run, "install", "claude", "--yes", "--port", "28500", "--mode", "append")
        put(user / "infold/config.toml", "mode = 'auto'")
        await asyncio.to_thread(kill_service)
        url = claude_settings(user)["env"]["ANTHROPIC_BASE_URL"]
        async with aiohttp.ClientSession() as client:
            assert (await client.post(url + MESSAGES.path, json=MESSAGES.request("Hi"))).status == 200
        assert provider.received[-1].target == MESSAGES.path
        assert "in append mode" in (tmp_path / "service.log").read_text()
        (stale,) = await asyncio.to_thread(faults)
        assert "settings file has changed" in stale.says
        await asyncio.to_thread(run, "uninstall", "--yes")
        assert installing.version_at(url) is None
    assert not (user / ".config/systemd").exists()


def test_a_slip_in_the_settings_file_does_not_keep_the_service_from_starting(home, caplog):
    put(home / "config.toml", "mdoe = 'auto'")
    assert service.take_on_settings(Service(environment={"INFOLD_HOME": str(home)})).mode == "lossless"
    assert "mdoe" in caplog.text


async def test_a_wrapped_run_goes_past_the_service_to_the_upstream(user, provider):
    put(user / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": provider.url}}))
    put(user / ".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={provider.url}\n")
    await asyncio.to_thread(run, "install", "claude", "gemini", "--yes", "--no-service")
    for name, variable in (("claude", "ANTHROPIC_BASE_URL"), ("gemini", "GOOGLE_GEMINI_BASE_URL")):
        async with prepared(AGENTS[name], name, [], settings.load(), Summary()) as launch:
            async with aiohttp.ClientSession() as client:
                assert (await client.get(launch.env[variable] + "/v1/models")).status == 200
            assert launch.notes == []


async def test_the_hook_goes_past_the_service_and_leaves_a_cloud_alone(user, fake, provider, monkeypatch):
    fake("claude", "print('2.1.358')")
    put(user / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": provider.url}}))
    await asyncio.to_thread(run, "install", "claude", "--yes", "--no-service")
    async with prepared(CLAUDE_BY_HOOK, "claude", [], settings.load(), Summary()) as launch:
        given = json.loads(Path(launch.args[launch.args.index("--settings") + 1]).read_text())
        assert given["env"]["ANTHROPIC_BASE_URL"] == provider.url
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    async with prepared(CLAUDE_BY_HOOK, "claude", [], settings.load(), Summary()) as launch:
        assert "ANTHROPIC_BEDROCK_BASE_URL" not in launch.env


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_settings_keep_their_encoding(user, encoding):
    file = user / ".claude/settings.json"
    original = '\ufeff{"model": "café"}\r\n'.encode(encoding)
    file.write_bytes(original)
    run("install", "claude", "--yes", "--no-service")
    assert file.read_bytes().decode(encoding).startswith('\ufeff{"model": "café", "env": ')
    run("uninstall", "--yes")
    assert file.read_bytes() == original


def test_a_mistyped_variable_does_not_stop_the_doctor(user, monkeypatch):
    run("install", "claude", "--yes", "--no-service")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https:/gateway.example")
    assert [each.subject for each in faults()] == ["service"]


async def test_a_teams_proxy_gets_the_tool_loaded_and_allowed(user, provider, monkeypatch, capsys):
    put(user / ".claude/settings.json", "{}")
    async with proxying(provider, tokens=f"ann:{TOKEN}") as rig:
        url = rig.proxy.url
        monkeypatch.setenv("INFOLD_TOKEN", TOKEN[::-1])
        with pytest.raises(InfoldError, match="knows this access token"):
            await asyncio.to_thread(run, "install", "--yes", "--no-service", "--remote", url)
        monkeypatch.setenv("INFOLD_TOKEN", TOKEN)
        for words in (("--remote", url), ()):
            await asyncio.to_thread(run, "install", "claude", "codex", "--yes", *words)
        assert await asyncio.to_thread(faults) == []
    with pytest.raises(InfoldError, match="team's proxy"):
        async with prepared(AGENTS["claude"], "claude", [], settings.load(), Summary()):
            pass
    assert TOKEN not in capsys.readouterr().out
    assert claude_settings(user)["env"]["ANTHROPIC_BASE_URL"] == f"{url}/t/{TOKEN}"
    assert claude_settings(user)["permissions"]["allow"] == ["mcp__infold__unfold"]
    assert json.loads((user / ".claude.json").read_text())["mcpServers"]["infold"] == {
        "type": "http",
        "url": f"{url}/infold/mcp",
        "headers": {"X-Infold-Token": TOKEN},
        "alwaysLoad": True,
    }


async def test_another_infold_never_becomes_the_upstream(user, provider, monkeypatch):
    put(user / ".claude/settings.json", "{}")
    async with proxying(provider) as rig:
        for url, cause in ((rig.proxy.url, "another infold's"), (f"{provider.url}/t/{TOKEN}", "--remote")):
            monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
            with pytest.raises(InfoldError, match=cause):
                await asyncio.to_thread(run, "install", "claude", "--yes", "--no-service")


async def test_a_key_for_a_gateway_is_not_sent_to_a_teams_proxy(user, monkeypatch):
    monkeypatch.setenv("INFOLD_TOKEN", TOKEN)
    with pytest.raises(InfoldError, match=r"requests to gateway\.example"):
        await asyncio.to_thread(run, "install", "claude", "--yes", "--remote", "http://127.0.0.1:1")


def test_doctor_finds_what_has_gone_stale_and_install_mends_it(user, monkeypatch):
    run("install", "claude", "--yes", "--no-service", "--port", "28600")
    (dead,) = faults()
    assert "where no infold answers" in dead.says
    assert "infold service" in dead.fix
    monkeypatch.setattr(checks, "version_at", lambda *_: "0.0.1")
    assert "runs infold 0.0.1" in faults()[0].says

    installed = journal.load()
    installed.service = msgspec.structs.replace(installed.service, python=str(user / "gone/python"))
    journal.save(installed)
    path = user / ".claude/settings.json"
    files.write(path, files.read(path).replace('"mcp__infold__unfold"', '"Bash"'))
    moved, lost = faults()
    assert ("has moved" in moved.says, moved.fix) == (True, "infold install")
    assert ("lost mcp__infold__unfold in permissions.allow" in lost.says, lost.fix) == (True, "infold install")

    run("install", "claude", "--yes")
    monkeypatch.setattr(checks, "version_at", lambda *_: cli.__version__)
    assert faults() == []
    assert claude_settings(user)["permissions"]["allow"] == ["Bash", "mcp__infold__unfold"]

    files.write(path, files.read(path).replace('"mcp__infold__fold"', '"mcp__infold"'))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://other.example")
    assert "keeps the model from unfolding" in faults()[-2].says
    assert "other.example" in faults()[-1].says


def test_doctor_finds_a_stale_address_in_the_settings_of_an_agent_that_only_an_editor_starts(user):
    run("install", "claude", "--yes", "--no-service")
    path = user / ".claude/settings.json"
    (address,) = journal.load().upstreams
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        files.write(path, files.read(path).replace(address, f"http://127.0.0.1:{unused.getsockname()[1]}"))
        stale = faults()[-1]
    assert (stale.state, stale.says.endswith("where nothing listens")) == ("fail", True)


def test_a_tuned_server_does_not_outlive_a_second_install(user):
    path = user / ".codex/config.toml"
    before = tomllib.loads(path.read_text())
    run("install", "codex", "--yes", "--no-service")
    path.write_text(path.read_text().replace("startup_timeout_sec = 120", "startup_timeout_sec = 300"))
    run("install", "codex", "--yes")
    run("uninstall", "--yes")
    assert tomllib.loads(path.read_text()) == before


def test_uninstall_warns_of_conversations_that_need_infold(user, capsys):
    run("install", "claude", "--yes", "--no-service")
    sizes = {"short": 9_000, "long": 2_000_000}
    rows = [
        ledgers.row(conversation=name, tokens_before=9, tokens_after=5, usage=Usage(5), baseline=Usage(size))
        for name, size in sizes.items()
    ]
    rows.append(ledgers.row(conversation="of another agent", client="codex", tokens_before=9, tokens_after=5))
    with closing(open_store(settings.load())) as store:
        store.record([], rows)
    run("uninstall", "--yes")
    said = capsys.readouterr().out
    assert "2 conversations of the last 30 days went out folded" in said
    assert "1 of them may not fit" in said


def described(manager, python, home):
    return managers.describe(Service("1", python, (Listener(8378, ""), Listener(8379, "x")), {}, manager), home)


@pytest.mark.skipif(not ANALYZER, reason="needs systemd-analyze")
def test_systemd_accepts_the_units(home, tmp_path):
    python = tmp_path / "my 100% python"
    python.symlink_to(sys.executable)
    units = described("systemd", str(python), home).files
    for file, data in units.items():
        atomic.write(file, data)
        file.chmod(0o644)
    done = subprocess.run([ANALYZER, "verify", "--man=no", *units], capture_output=True, text=True, check=False)
    assert (done.returncode, "infold" in done.stderr) == (0, False), done.stderr


def test_the_launchd_job_starts_at_login_and_is_kept_alive(home):
    (data,) = described("launchd", "/A & B/python", home).files.values()
    job = plistlib.loads(data)
    assert job["ProgramArguments"] == ["/A & B/python", "-P", "-m", "infold", "service", "--home", str(home)]
    assert (job["RunAtLoad"], job["KeepAlive"]) == (True, True)


@pytest.mark.parametrize("program", ["python.exe", "Python.EXE", "python3.exe"])
def test_the_windows_task_starts_at_logon_with_no_window_and_no_time_limit(home, program):
    (data,) = described("schtasks", f"C:\\A & B\\{program}", home / "my state").files.values()
    task = ElementTree.fromstring(data)
    assert task.find(".//{*}LogonTrigger") is not None
    assert task.findtext(".//{*}Command") == "C:\\A & B\\pythonw.exe"
    assert task.findtext(".//{*}Arguments").endswith(f'--home "{home / "my state"}"')
    assert task.findtext(".//{*}ExecutionTimeLimit") == "PT0S"
