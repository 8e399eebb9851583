"""Runs the `infold` command to its end, in a process of its own.

A new interpreter spends a second on imports and on the token vocabulary before the command begins. So one template
process pays for those, and each command is a fork of it. The examples in tests/test_docs.py start from nothing.
"""

import atexit
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_CAN_FORK = sys.platform == "linux"  # Windows has no fork, and macOS's system libraries do not survive one.
_READ_AT_START = re.compile("PYTHON.*|LC_.*|LANG|TZ")  # Variables that only a new interpreter would heed.


class _Template:
    """The process that tests/support/template.py describes. It starts when it is first needed."""

    def __init__(self):
        self._process = None
        self._one_at_a_time = threading.Lock()

    def fork(self, order):
        """The exit code of the command."""
        with self._one_at_a_time:
            try:
                return self._ask(order)
            except BaseException:  # Such as a test's timeout. The next command must not get this one's answer.
                self.stop()
                raise

    def _ask(self, order):
        if self._process is None:
            command = [sys.executable, "-P", Path(__file__).with_name("template.py")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen(command, text=True, env=order["env"], process_group=0, **pipes)
        print(json.dumps(order), file=self._process.stdin, flush=True)
        return int(self._process.stdout.readline())

    def stop(self):
        if self._process is not None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()
            self._process = None


def _interpreter_settings(env):
    return {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}


_USUAL_SETTINGS = _interpreter_settings(os.environ)
_TEMPLATE = _Template()
atexit.register(_TEMPLATE.stop)


def run(arguments, stdin, env, cwd=None):
    """As `subprocess.run`, with the output captured as bytes. `env` is the whole environment."""
    arguments = [str(each) for each in arguments]
    if not _CAN_FORK or _interpreter_settings(env) != _USUAL_SETTINGS:
        command = [sys.executable, "-m", "infold", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, env=env, cwd=cwd, check=False)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stdin").write_bytes(stdin)
        code = _TEMPLATE.fork({"arguments": arguments, "env": dict(env), "cwd": str(cwd or Path.cwd()), "io": folder})
        stdout, stderr = Path(folder, "stdout").read_bytes(), Path(folder, "stderr").read_bytes()
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)
