"""A user's machine in a temporary folder: an empty home, one project, and nothing of the real environment."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import closing

from infold import settings
from infold.store import open_store

LOG = "\n".join(
    "2026-03-02 10:02:30 ERROR worker 1 lost its lease on shard 7"
    if n == 150
    else f"2026-03-02 10:{n // 60:02}:{n % 60:02} INFO worker {n % 4} handled request {1000 + n} in {n * 7 % 90} ms"
    for n in range(260)
)
SOURCE = "\n\n".join(f"def step_{n}(value):\n    # Stage {n}.\n\treturn  value + {n}\n" for n in range(120))
QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
}


class Machine:
    def __init__(self, root, programs):
        self.programs = programs
        self.home, self.project = root / "home", root / "my project"
        for folder in (self.home, self.project, root / "tmp"):
            folder.mkdir()
        self.env = QUIET | {
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "INFOLD_HOME": str(root / "state"),
            "PATH": f"{programs}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            # On a busy machine, Claude Code would stop waiting for the unfold tool and start without it.
            "MCP_CONNECT_TIMEOUT_MS": "120000",
            "MCP_TIMEOUT": "120000",
        }
        self.settings = {}
        (self.project / "steps.py").write_text(SOURCE)
        (self.project / "mcp.py").write_text("raise SystemExit('the project was on the import path')\n")
        self.program("soak", LOG)
        self.run("git", "init", "-q")

    def program(self, name, output):
        path = self.project / name
        path.write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\nexit ${{1:-0}}\n")
        path.chmod(0o755)

    def configure(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        self.settings[path] = path.read_bytes()

    def run(self, *command):
        done = subprocess.run(
            command,
            env=self.env,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=280,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done

    def wrap(self, *args):
        """Also checks that the run left the user's settings as they were, and no address in any other."""
        before = self.addresses()
        done = self.run(sys.executable, "-P", "-m", "infold", "wrap", *args)
        assert {path: path.read_bytes() for path in self.settings} == self.settings
        assert self.addresses() == before
        return done

    def rows(self):
        with closing(open_store(settings.load(home=self.env["INFOLD_HOME"]))) as store:
            return list(store.rows())

    def addresses(self):
        files = [
            path for path in self.home.rglob("*") if path.suffix in (".json", ".jsonc", ".toml") and path.is_file()
        ]
        return {found for path in files for found in re.findall(rb"127\.0\.0\.1:\d+", path.read_bytes())}


def resume_command(done):
    """The words after `infold wrap` in the summary's last advice."""
    return shlex.split(re.findall(r"[Rr]esume with:? +infold wrap (.*)", done.stderr)[-1])
