"""Runs the `infold` command in a process of its own, without the wait for a new interpreter.

A new interpreter spends a second on imports and on the token vocabulary before the command begins. So one template
process pays for those, and each command is a fork of it. Forks share a hash seed and much of their memory, so a test
that compares processes or measures one starts its own. So does each command's first example in tests/test_docs.py,
which shows that it starts from nothing.
"""

import atexit
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

_CAN_FORK = sys.platform == "linux"  # Windows has no fork, and macOS's system libraries do not survive one.
_READ_AT_START = re.compile("PYTHON.*|LC_.*|LANG|TZ")  # Variables that only a new interpreter would heed.
_TEMPLATES = {}  # By what each was started with.

# A test runner in the background has SIGINT ignored, and would hand that on to every command.
signal.signal(signal.SIGINT, signal.default_int_handler)


def run(arguments, stdin, env, cwd=None):
    """As `subprocess.run`, with the output captured as bytes. `env` is the whole environment."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        with start(arguments, env, stdin=given, stderr=errors, cwd=cwd) as process:
            try:
                output = process.stdout.read()
                process.wait()
            finally:
                process.kill()
        errors.seek(0)
        return subprocess.CompletedProcess(arguments, process.returncode, output, errors.read())


def start(arguments, env, stdin, stderr, cwd=None, launcher=()):
    """As `subprocess.Popen`, with a pipe for the output. `launcher` is a command that Python is started through."""
    arguments = [str(each) for each in arguments]
    if _CAN_FORK:
        order = {"arguments": arguments, "env": dict(env), "cwd": str(cwd or Path.cwd())}
        return _Fork(_template(launcher, env), order, stdin, stderr)
    command = [*launcher, sys.executable, "-m", "infold", *arguments]
    return subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr, env=env, cwd=cwd)


@contextmanager
def running(*arguments):
    """Yields a command that is given no input, and whose errors are the test's own. It is killed at the end."""
    with Path(os.devnull).open() as nothing, start(arguments, os.environ, nothing, sys.__stderr__) as process:
        try:
            yield process
        finally:
            process.kill()


def _template(launcher, env):
    interpreter_settings = sorted(item for item in env.items() if _READ_AT_START.fullmatch(item[0]))
    key = (*launcher, *interpreter_settings)
    if key not in _TEMPLATES:
        _TEMPLATES[key] = _start_template(launcher, env)
    return _TEMPLATES[key]


def _start_template(launcher, env):
    """Starts the process that tests/support/template.py describes. Returns the socket that it takes orders on."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [*launcher, sys.executable, "-P", Path(__file__).with_name("template.py"), str(theirs.fileno())]
        unused = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}  # So that `sys.stdout` is set up for a pipe.
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=env, **unused)
    atexit.register(process.communicate)
    atexit.register(ours.close)  # This runs first, and ends the template.
    return ours


class _Fork:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, template, order, stdin, stderr):
        self.returncode = None
        self._waiting = threading.Lock()
        output, their_output = os.pipe()
        report, their_report = os.pipe()
        errors = their_output if stderr == subprocess.STDOUT else stderr.fileno()
        socket.send_fds(template, [json.dumps(order).encode()], [stdin.fileno(), their_output, errors, their_report])
        os.close(their_output)
        os.close(their_report)
        self.stdout = os.fdopen(output, "rb")
        self._report = os.fdopen(report, "rb", buffering=0)
        self.pid = int(self._report.readline())

    def wait(self):
        with self._waiting:
            if self.returncode is None:
                self.returncode = int(self._report.readline())
        return self.returncode

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stdout.close()
        self.wait()
        self._report.close()
