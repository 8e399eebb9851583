import socket

import pytest
from aiohttp import web
from support.loopback import infold

from infold import settings
from infold.agents import doctor, round_trip
from infold.serve import upstream
from infold.store import open_store


async def findings():
    return {(finding.subject, finding.state): finding async for finding in doctor.examine()}


@pytest.fixture
def no_round_trip(monkeypatch):
    async def skipped(home):
        for finding in ():
            yield finding

    monkeypatch.setattr(round_trip, "examine", skipped)


async def test_a_sound_machine_passes_without_calling_its_provider(fake, provider, monkeypatch):
    fake("claude", "print('2.1.300 (Claude Code)')")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url.replace("//", "//me:secret@") + "/secret")
    found = await findings()
    passed = [(subject, "ok") for subject in ("settings", "store", "claude", "routing", "unfold")]
    assert sorted(found) == sorted([*passed, ("claude", "note")])
    assert found["claude", "ok"].says == f"2.1.300, can go through infold to {provider.url.removeprefix('http://')}"
    assert found["claude", "note"].fix == "claude update"
    assert (provider.received, list(open_store(settings.load()).rows())) == ([], [])


async def test_settings_that_are_not_read_are_named(fake, home, monkeypatch, no_round_trip):
    home.mkdir()
    (home / "config.toml.txt").write_text('mode = "append"')
    for variable in "INFOLD_KEEPWARM", "INFOLD_MANAGE_CACHE", "INFOLD_TOKEN":
        monkeypatch.setenv(variable, "true")
    first, *notes = [finding async for finding in doctor.examine() if finding.subject == "settings"]
    assert first.says == f"mode checkpoint, home folder {home}, no config.toml"
    assert [note.fix for note in notes] == ["Rename it to config.toml", "Rename it to INFOLD_KEEP_WARM"]
    (home / "config.toml.txt").rename(home / "config.toml")
    first = await anext(doctor.examine())
    assert first.says == f"mode append, home folder {home}, settings file {home / 'config.toml'}"


def test_a_bad_setting_fails_the_command(fake):
    done = infold("doctor", env={"INFOLD_MODE": "fast"})
    assert done.returncode == 1
    assert b"INFOLD_MODE" in done.stdout
    assert b"Fix: " in done.stdout


async def test_each_failure_comes_with_its_fix(fake, home, monkeypatch, no_round_trip):
    home.mkdir()
    (home / "store.db").write_text("not a database" * 100)
    fake("codex", "sys.exit(1)")
    fake("claude", "print('2.1.358')")
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    found = await findings()
    assert "INFOLD_HOME" in found["store", "fail"].fix
    assert found["codex", "fail"].fix == "npm install -g @openai/codex"
    assert "--via hook" in found["claude", "fail"].fix


async def test_an_address_that_a_proxy_has_left_behind_fails(fake, monkeypatch, no_round_trip):
    fake("claude", "print('2.1.358')")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        assert "where nothing listens" in (await findings())["claude", "fail"].says


async def test_a_store_that_others_can_read_fails(fake, home, no_round_trip):
    assert ("agents", "note") in await findings()
    (home / "store.db").chmod(0o644)
    assert (await findings())["store", "fail"].fix.startswith("chmod")


async def test_a_broken_mcp_server_fails(fake, monkeypatch):
    fake("broken", "sys.exit(1)")
    monkeypatch.setattr(round_trip, "TOOL_SERVER", {"command": "broken"})
    assert ("unfold", "fail") in await findings()


async def test_the_stand_in_is_reached_around_a_companys_http_proxy(fake, provider, monkeypatch):
    async def refuse(request):
        return web.Response(status=403)

    provider.handler = refuse
    monkeypatch.setenv("http_proxy", provider.url)
    assert ("routing", "ok") in await findings()
    assert provider.received == []


async def test_a_proxy_that_drops_the_key_fails(fake, monkeypatch):
    monkeypatch.setattr(upstream, "_HOP_BY_HOP", upstream._HOP_BY_HOP | {"x-api-key"})
    assert "its key did not arrive" in (await findings())["routing", "fail"].says
