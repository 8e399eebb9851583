"""Each plain client goes through the installed service, survives its death, and is left as it was."""

import sys
from pathlib import Path

import pytest
from clients import drivers
from clients.machine import LOG
from support import systemd
from support.loopback import proxy_process

from infold import markers

pytestmark = pytest.mark.timeout(900)

INFOLD = (sys.executable, "-P", "-m", "infold")
TOKEN = "a-token-of-twenty-chars"


def fold_and_unfold(client, machine, provider):
    provider.script = [client.shell("./soak"), lambda results: client.unfold(markers.ids_in(results[0])[0])]
    provider.requests.clear()
    machine.run(client.name, *client.arguments("Run the soak test."))
    view, unfolded = provider.turns[-1].results
    assert len(view) < len(LOG) / 3
    assert LOG in unfolded


def mentions_of_infold(machine):
    """In settings, as opposed to the clients' own transcripts, logs and backups."""
    files = [*machine.home.glob(".*"), *machine.home.glob(".*/*"), *machine.home.glob(".config/*/*")]
    settings = [file for file in files if file.suffix in (".json", ".jsonc", ".toml") or file.name == ".env"]
    return [file for file in settings if '"-m"' in file.read_text() or ":8378" in file.read_text()]


@pytest.mark.parametrize(
    "kind", [drivers.Claude, drivers.Codex, drivers.Gemini, drivers.OpenCode], ids=lambda kind: kind.__name__
)
def test_install_run_kill_run_and_uninstall(kind, machine, provider):
    client = kind()
    client.set_up(machine, provider)
    if kind is drivers.Gemini:  # It reads no .env file in a folder that it does not trust.
        machine.configure(".gemini/trustedFolders.json", {str(machine.project): "TRUST_FOLDER"})
    with systemd.standing_in(machine.programs, Path(machine.env["TMPDIR"])) as kill_service:
        machine.run(*INFOLD, "install", client.name, "--yes")
        assert mentions_of_infold(machine)
        fold_and_unfold(client, machine, provider)
        kill_service()
        fold_and_unfold(client, machine, provider)
        assert "went out folded" in machine.run(*INFOLD, "uninstall", "--yes").stdout
    assert {path: path.read_bytes() for path in machine.settings} == machine.settings
    assert mentions_of_infold(machine) == []
    assert not (machine.home / ".config/systemd").exists()


@pytest.mark.parametrize("kind", [drivers.Claude, drivers.Codex], ids=lambda kind: kind.__name__)
def test_a_teams_proxy_serves_the_unfold_tool(kind, machine, provider):
    client = kind()
    client.set_up(machine, provider)
    for path in machine.settings:  # The team's proxy knows the provider, and the user does not.
        path.write_text("".join(line for line in path.read_text().splitlines(True) if provider.url not in line))
    with proxy_process(provider.url, env={"INFOLD_TOKENS": f"ann:{TOKEN}"}) as proxy:
        machine.run(*INFOLD, "install", client.name, "--yes", "--remote", f"{proxy.url}/t/{TOKEN}")
        fold_and_unfold(client, machine, provider)
