"""Which of Goose's hosts is redirected. The real Goose runs in tests/clients."""

import os
from pathlib import Path

import pytest

from infold import settings
from infold.agents import goose
from infold.agents.launch import Launch
from infold.errors import InfoldError


@pytest.fixture
def launch_with(fake, tmp_path, home):
    async def route(url):
        return f"proxy>{url}"

    def make(printed, env, *args):
        fake("goose", f"print({printed!r})")
        return Launch(str(tmp_path / "bin/goose"), list(args), dict(env), tmp_path, settings.load(), tmp_path, route)

    return make


def listing(saved):
    lines = [f"  {name}: {value}" for name, value in {"GOOSE_MODEL": "m", **saved}.items()]
    return "\n".join(["Paths:", "Config dir: /c", "", "goose Configuration:", *lines])


@pytest.mark.parametrize(
    ("env", "saved", "redirected"),
    [
        ({}, {}, {"OPENAI_HOST": "proxy>https://api.openai.com"}),
        ({}, {"OPENAI_HOST": "https://a"}, {"OPENAI_HOST": "proxy>https://a"}),
        ({"OPENAI_HOST": "https://a"}, {"OPENAI_BASE_URL": "https://b"}, {"OPENAI_HOST": "proxy>https://a"}),
        ({"OPENAI_BASE_URL": "https://b"}, {"OPENAI_HOST": "https://a"}, {"OPENAI_BASE_URL": "proxy>https://b"}),
        ({}, {"OPENAI_HOST": "https://a", "OPENAI_BASE_URL": "https://b"}, {"OPENAI_BASE_URL": "proxy>https://b"}),
    ],
)
async def test_the_key_goes_to_the_host_that_goose_would_have_chosen(launch_with, env, saved, redirected):
    launch = launch_with(listing(saved), env)
    await goose.prepare(launch)
    assert {name: url for name, url in launch.env.items() if name.startswith("OPENAI")} == redirected


async def test_goose_needs_no_settings_file(launch_with):
    launch = launch_with("goose Configuration:\n  No configuration values set", {})
    await goose.prepare(launch)
    assert launch.env["ANTHROPIC_HOST"] == "proxy>https://api.anthropic.com"


async def test_the_users_further_settings_files_stay(launch_with):
    launch = launch_with(listing({}), {"GOOSE_ADDITIONAL_CONFIG_FILES": "team.yaml"})
    await goose.prepare(launch)
    theirs, ours = launch.env["GOOSE_ADDITIONAL_CONFIG_FILES"].split(os.pathsep)
    assert (theirs, Path(ours).exists()) == ("team.yaml", True)


@pytest.mark.parametrize("printed", ["error: unexpected argument", "goose Configuration:\n  a: [b"])
async def test_no_host_is_guessed_if_goose_does_not_tell(launch_with, printed):
    with pytest.raises(InfoldError, match="host is not known"):
        await goose.prepare(launch_with(printed, {}))


async def test_configuring_goose_sees_no_address_that_it_could_save(launch_with):
    launch = launch_with(listing({}), {}, "configure")
    await goose.prepare(launch)
    assert launch.env == {}
