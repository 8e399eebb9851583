"""Each system's way to start the service for a user, and to start it again when it ends."""

import getpass
import os
import plistlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from xml.sax.saxutils import escape

from infold.agents.install.journal import LOOPBACK, Service
from infold.agents.launch import PATIENCE, shell_line
from infold.errors import InfoldError

NAME = "infold-agents"

Command = Sequence[str]


@dataclass(frozen=True)
class Manager:
    """The files and commands that set one service up."""

    files: Mapping[Path, bytes]
    probe: Command  # Fails if the manager is not running for this user.
    start: Sequence[Command]
    stop: Sequence[Command]  # These may fail: the service may be stopped or unknown already.
    logs: str  # Where to read why the service does not start.
    after_removal: Sequence[Command] = ()


def for_this_system() -> str:
    return {"darwin": "launchd", "win32": "schtasks"}.get(sys.platform, "systemd")


def describe(service: Service, home: Path) -> Manager:
    """`home` is the folder that holds the journal."""
    command = [service.python, "-P", "-m", "infold", "service", "--home", str(home)]
    if service.manager == "launchd":
        return _launchd(command, home)
    if service.manager == "schtasks":
        return _scheduled_task(command, home)
    return _systemd(command, [listener.port for listener in service.listeners])


def run(command: Command) -> None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=PATIENCE
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InfoldError(f"`{shell_line(command)}` did not run: {error}") from None
    if done.returncode:
        raise InfoldError(f"`{shell_line(command)}` failed: {(done.stderr or done.stdout).strip()}")


_SOCKET_UNIT = """\
[Unit]
Description=infold's ports for coding agents

[Socket]
{listens}
TriggerLimitBurst=0

[Install]
WantedBy=sockets.target
"""
_SERVICE_UNIT = """\
[Unit]
Description=infold's proxy for coding agents
Requires={name}.socket
After={name}.socket
StartLimitIntervalSec=0

[Service]
ExecStart={command}
Restart=on-failure
RestartSec=1
"""


def _systemd(command: Command, ports: Sequence[int]) -> Manager:
    """systemd holds the ports, so a request that finds no proxy starts one and waits for it."""
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
    socket, service = f"{NAME}.socket", f"{NAME}.service"
    listens = "\n".join(f"ListenStream={LOOPBACK}:{port}" for port in ports)
    program, *arguments = command
    # systemd expands variables in the arguments, but not in the program's path.
    words = [program, *(argument.replace("$", "$$") for argument in arguments)]
    line = " ".join(map(_quoted_for_systemd, words))
    systemctl = ("systemctl", "--user")
    reload = (*systemctl, "daemon-reload")
    return Manager(
        files={
            folder / socket: _SOCKET_UNIT.format(listens=listens).encode(),
            folder / service: _SERVICE_UNIT.format(name=NAME, command=line).encode(),
        },
        probe=(*systemctl, "show", "--property=Version"),
        start=[reload, (*systemctl, "enable", "--now", socket)],
        stop=[(*systemctl, "disable", "--now", socket), (*systemctl, "stop", service)],
        after_removal=[reload],
        logs=f"`journalctl --user -u {NAME}`",
    )


def _quoted_for_systemd(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _launchd(command: Command, home: Path) -> Manager:
    file = Path.home() / "Library/LaunchAgents" / f"{NAME}.plist"
    log = home / "service.log"
    job = {
        "Label": NAME,
        "ProgramArguments": list(command),
        "RunAtLoad": True,
        "KeepAlive": True,
        "ThrottleInterval": 1,
        "ProcessType": "Interactive",  # Or macOS throttles it, and each request waits.
        "StandardErrorPath": str(log),
    }
    return Manager(
        files={file: plistlib.dumps(job)},
        probe=("launchctl", "managername"),
        start=[("launchctl", "load", "-w", str(file))],
        stop=[("launchctl", "unload", str(file))],
        logs=str(log),
    )


# Windows does not restart a task whose program has ended. So the task is due every minute, and skipped if it runs.
_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>infold's proxy for coding agents</Description></RegistrationInfo>
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <Repetition><Interval>PT1M</Interval></Repetition>
      <StartBoundary>2000-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="Author"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


def _scheduled_task(command: Command, home: Path) -> Manager:
    file = home / f"{NAME}.xml"
    program = str(PureWindowsPath(command[0]).with_name("pythonw.exe"))  # It opens no console window.
    arguments = subprocess.list2cmdline(command[1:])
    task = _TASK.format(user=escape(getpass.getuser()), program=escape(program), arguments=escape(arguments))
    return Manager(
        files={file: task.encode("utf-16")},
        probe=("schtasks", "/Query"),
        start=[("schtasks", "/Create", "/F", "/TN", NAME, "/XML", str(file)), ("schtasks", "/Run", "/TN", NAME)],
        stop=[("schtasks", "/End", "/TN", NAME), ("schtasks", "/Delete", "/F", "/TN", NAME)],
        logs=str(home / "service.log"),
    )
