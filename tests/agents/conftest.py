import os
import sys

import pytest


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """Makes a program out of Python source. PATH holds nothing else, so no real agent can be found."""
    if os.name != "posix":
        pytest.skip("the stand-ins for agents are scripts with a #! line")
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("infold.agents.codex.SYSTEM_CONFIG", tmp_path / "system.toml")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")

    def make(name, source):
        (folder / name).write_text(f"#!{sys.executable} -S\nimport json, os, signal, sys, time\n{source}\n")
        (folder / name).chmod(0o755)

    return make
