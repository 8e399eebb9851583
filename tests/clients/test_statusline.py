"""The installed status line, as Claude Code runs it on its interactive screen."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from pathlib import Path

import pytest
from clients.drivers import KEY, Claude
from support import systemd

pytestmark = pytest.mark.timeout(900)

LINE = re.compile(r"infold: \$\d\.\d\d \| (saved|lost) ~\$\d\.\d\d \(\d+%\) \| \d+k context \| cache \dm")


def copy_the_line_to(file, machine):
    """The screen is redrawn cell by cell, so the line cannot be read from there."""
    path = machine.home / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["statusLine"]["command"] += f" | tee -a {file}"
    del settings["permissions"]["defaultMode"]  # It brings up a question, which hides the status line.
    path.write_text(json.dumps(settings))
    file.touch()


def test_it_shows_the_cost_saving_context_and_cache(machine, provider, tmp_path):
    Claude().set_up(machine, provider)
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [KEY]},
        "projects": {str(machine.project): {"hasTrustDialogAccepted": True}},
    }
    machine.configure(".claude.json", state)
    lines = tmp_path / "lines"
    screen, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with systemd.standing_in(machine.programs, Path(machine.env["TMPDIR"])):
        machine.run(sys.executable, "-P", "-m", "infold", "install", "claude", "--yes", "--statusline")
        copy_the_line_to(lines, machine)
        with subprocess.Popen(["claude", "Hello."], env=machine.env, cwd=machine.project, **streams) as claude:
            deadline = time.monotonic() + 120
            while not LINE.search(lines.read_text()) and time.monotonic() < deadline:
                if select.select([screen], [], [], 0.2)[0]:
                    os.read(screen, 65536)
            claude.kill()
    assert LINE.search(lines.read_text()), lines.read_text()
