"""Agents that are described as data. The built-in ones run for real in tests/clients."""

import json
import re
from pathlib import Path

import pytest
from clients.scripted import serving
from support.loopback import infold

from infold import settings
from infold.agents.catalogue import AGENTS, with_own
from infold.agents.launch import Launch
from infold.errors import InfoldError

ASKS = """
from urllib.request import Request, urlopen
body = {"model": "gpt-5", "messages": [{"role": "user", "content": "Hi"}]}
urlopen(Request(os.environ["MINE_URL"] + "/chat/completions", json.dumps(body).encode())).read()
print(list(json.load(open(sys.argv[2]))["mcpServers"]), sys.argv[3:])
"""
CONTINUE = """\ufeff# Mine.\r
models:\r
  - &first {name: A, apiBase: "https://a.example/v1"}\r
  - *first\r
  - {name: B, apiBase: "${{ secrets.URL }}"}\r
  - {name: C}\r
mcpServers:\r
  - {name: theirs, command: x}\r
"""


@pytest.fixture
def launch(tmp_path, home):
    async def route(url):
        return f"proxy>{url}"

    env = {"HOME": str(home.parent), "USERPROFILE": str(home.parent)}
    return Launch("agent", [], env, tmp_path, settings.load(), tmp_path / "scratch", route)


def test_an_agent_from_the_settings_file_is_wrapped(fake, home):
    fake("mine", ASKS)
    home.mkdir()
    with serving() as upstream:
        (home / "config.toml").write_text(
            f'[agents.mine]\nbase_urls = {{ MINE_URL = "{upstream.url}/v1" }}\n'
            'tool_arguments = ["--mcp", "{mcp_file}"]\nresume = ["--again"]\n'
        )
        done = infold("wrap", "mine", "--", "hello")
    assert done.stdout.decode().strip() == "['infold'] ['hello']"
    assert b"1 request" in done.stderr
    assert b"Resume with: infold wrap mine -- --again" in done.stderr


@pytest.mark.parametrize(
    ("table", "cause"),
    [({"base_url": "X"}, "unknown field `base_url`"), ({"resume": "--again"}, r"\$\.resume"), ("x", "agents.mine")],
)
def test_a_slip_in_a_description_is_named(table, cause):
    with pytest.raises(InfoldError, match=cause):
        with_own({"mine": table})


def test_the_manuals_example_is_valid(home):
    page = (Path(__file__).parents[2] / "docs/agents.md").read_text(encoding="utf-8")
    home.mkdir()
    (home / "config.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert with_own(settings.load().agents).keys() - AGENTS.keys() == {"crush", "openhands"}


async def test_a_variable_that_is_not_set_gets_no_guessed_address(launch):
    await AGENTS["qwen"].prepare(launch)
    assert "OPENAI_BASE_URL" not in launch.env
    assert "goes around infold" in launch.notes[0]
    launch.settings = settings.load(openai_upstream="https://gateway.example")
    await AGENTS["qwen"].prepare(launch)
    assert launch.env["OPENAI_BASE_URL"] == "proxy>https://gateway.example/v1"
    assert "ANTHROPIC_BASE_URL" not in launch.env


@pytest.mark.parametrize("is_named", [False, True])
async def test_a_settings_file_is_copied_with_its_urls_redirected_once(launch, is_named):
    path = launch.cwd / "work.yaml" if is_named else launch.home / ".continue/config.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(CONTINUE.encode())
    launch.args = ["--config=work.yaml", "-p"] if is_named else ["-p"]
    await AGENTS["cn"].prepare(launch)
    (copy,) = [word for word in launch.args if word.endswith(".yaml")]
    given = json.loads(Path(copy).read_text())
    redirected = "proxy>https://a.example/v1"
    assert [model.get("apiBase") for model in given["models"]] == [redirected, redirected, "${{ secrets.URL }}", None]
    assert [server["name"] for server in given["mcpServers"]] == ["theirs", "infold"]
    assert path.read_bytes() == CONTINUE.encode()


async def test_a_config_that_is_no_file_is_left_to_the_agent(launch):
    launch.args = ["--config", "owner/assistant"]
    await AGENTS["cn"].prepare(launch)
    assert launch.args[-2:] == ["--config", "owner/assistant"]
    assert "goes around infold" in launch.notes[0]
