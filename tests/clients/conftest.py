import os
import shutil
import socket
from pathlib import Path

import pytest
from clients.machine import Machine
from clients.scripted import serving

NAMES = {"claude", "codex", "gemini", "opencode", "copilot", "pi", "qwen", "kimi", "cn", "goose"}


@pytest.fixture
def provider():
    with serving() as provider:
        yield provider
    assert not provider.broken, "a thinking block no longer followed the prefix that it was signed for"


@pytest.fixture
def machine(tmp_path):
    """Only `.ci/clients` names a folder of clients. Those on this machine's PATH are never run."""
    folder = os.environ.get("TEST_CLIENTS")
    if not folder:
        pytest.skip("needs fresh copies of the coding agents and a network namespace: run .ci/clients")
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "the clients must have no network but loopback"
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in NAMES & {program.name for program in Path(folder).iterdir()}:
        (programs / name).symlink_to(Path(folder, name).resolve(strict=True))
    (programs / "node").symlink_to(shutil.which("node"))
    return Machine(tmp_path, programs)
