"""Stands in for `systemctl --user` where no systemd runs. It reads the real unit files.

`systemd-socket-activate` holds the ports and starts the service at the first connection. It is run again whenever the
service ends, as a socket unit would go on listening. The file `service.pid` names the process of the moment.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

STATE = Path(os.environ["TMPDIR"])
UNITS = Path(os.environ["HOME"], ".config/systemd/user")
GROUP = STATE / "socket.pid"


def supervise(activator):
    listens = re.findall(r"^ListenStream=(.*)", (UNITS / "infold-agents.socket").read_text(), re.MULTILINE)
    line = re.search(r"^ExecStart=(.*)", (UNITS / "infold-agents.service").read_text(), re.MULTILINE)[1]
    command = [activator, *(f"--listen={each}" for each in listens), *shlex.split(line)]
    while True:
        with subprocess.Popen(command, env={"HOME": os.environ["HOME"]}) as service:
            (STATE / "service.pid").write_text(str(service.pid))


def start(activator):
    with (STATE / "service.log").open("a") as log:
        command = [sys.executable, __file__, activator, "supervise"]
        supervisor = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
    GROUP.write_text(str(supervisor.pid))


def stop():
    if not GROUP.exists():
        return
    with suppress(ProcessLookupError):
        os.killpg(int(GROUP.read_text()), signal.SIGKILL)
    GROUP.unlink()
    time.sleep(0.1)


if __name__ == "__main__":
    activator, *words = sys.argv[1:]
    if "supervise" in words:
        supervise(activator)
    elif "enable" in words:
        start(activator)
    elif "disable" in words:
        stop()
