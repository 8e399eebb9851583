"""What `infold doctor` checks of an install."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from infold import __version__
from infold.agents.config import dig
from infold.agents.finding import Finding
from infold.agents.install import changes, editing, managers, planning
from infold.agents.install import journal as journals
from infold.agents.install.addresses import Remote, is_dead, version_at
from infold.agents.install.changes import Change, Edited
from infold.agents.install.journal import Journal, Service
from infold.agents.launch import host_of, split_base
from infold.errors import InfoldError

_AGAIN = "infold install"
_WAITS = 20  # Seconds for a service that the question itself has started.


def examine(journal: Journal) -> Iterator[Finding]:
    if journal.remote:
        yield _remote(Remote.at(journal.remote))
    elif journal.service.listeners:
        yield _service(journal.service)
    for agent in journal.agents:
        records = [record for record in journal.edits if record.agent == agent]
        faults = [finding for record in records for finding in _settings(record)]
        yield from faults or [Finding("ok", "install", f"{agent}'s settings have all that infold put there")]
    if "claude" in journal.agents:
        yield from _outranked_variable(journal)


def _remote(remote: Remote) -> Finding:
    version = version_at(remote.base, _WAITS)
    if version is None:
        fix = f"Check the network, or give a new token with `infold install --remote {remote.url}`"
        return Finding("fail", "service", f"no infold that knows your access token answers at {remote.url}", fix)
    return Finding("ok", "service", f"infold {version} answers at {remote.url}")


def _service(service: Service) -> Finding:
    if not Path(service.python).exists():
        return Finding("fail", "service", f"infold has moved: {service.python} is gone", _AGAIN)
    restart = _AGAIN if service.manager else "Start it, or start it anew: infold service"
    for listener in service.listeners:
        version = version_at(listener.address, _WAITS)
        if version is None:
            says = f"your agents are sent to {listener.address}, where no infold answers"
            if service.manager:
                says += f". See {managers.describe(service, journals.location().parent).logs}"
            return Finding("fail", "service", says, restart)
        if version != __version__:
            return Finding("fail", "service", f"it runs infold {version}, and this is {__version__}", restart)
    if service.python != sys.executable:
        return Finding("note", "service", f"it runs another copy of infold, in {service.python}", _AGAIN)
    if service.stamp != planning.stamp():
        return Finding("note", "service", "infold or its settings file has changed since the install", _AGAIN)
    ways = (f"port {listener.port} for {host_of(listener.origin)}" for listener in service.listeners)
    return Finding("ok", "service", f"answers on {', '.join(ways)}")


def _settings(record: Edited) -> Iterator[Finding]:
    try:
        present = editing.settings_in(record.file)
    except InfoldError as error:
        yield Finding("fail", "install", str(error), "Mend that file")
        return
    for made in record.made:
        change = made.change
        if changes.holds(present, change) or change.key == "statusLine":
            continue
        found = dig(present, *change.path)
        is_lost = changes.infolds_value(present, change) is None if change.joins_list else found is None
        if is_lost:
            yield Finding("fail", "install", f"{record.file} has lost {_named(change)}", _AGAIN)
        elif isinstance(found, str) and is_dead(found):
            says = f"{change.key} in {record.file} is {host_of(found)}, where nothing listens"
            yield Finding("fail", "install", says, f"Start what belongs there, or take it out and run: {_AGAIN}")
        else:
            yield Finding("note", "install", f"{change.key} has been changed in {record.file}", _AGAIN)
    if record.agent == "claude":
        yield from _denied_tool(record.file, dig(present, "permissions"))


def _named(change: Change) -> str:
    if change.joins_list and isinstance(change.value, str):
        return f"{change.value} in {change.key}"
    return change.key


def _denied_tool(file: str, permissions: object) -> Iterator[Finding]:
    """In Claude Code, a rule that denies or asks outranks the one that allows."""
    for kind in ("deny", "ask"):
        for rule in dig(permissions, kind) or ():
            if rule in ("mcp__*", "mcp__infold", "mcp__infold__*", "mcp__infold__unfold"):
                says = f"{rule} in permissions.{kind} keeps the model from unfolding"
                yield Finding("fail", "install", says, f"Take that rule out of {file}")


def _outranked_variable(journal: Journal) -> Iterator[Finding]:
    """A user who exports another gateway and its key would expect both to count."""
    if journal.remote:
        return
    try:
        origin, _ = split_base(os.environ.get("ANTHROPIC_BASE_URL", ""))
    except InfoldError:  # It is not set, or names no gateway.
        return
    if origin not in (*journal.upstreams, *journal.upstreams.values()):
        says = f"ANTHROPIC_BASE_URL names {host_of(origin)}, but Claude Code's settings outrank it"
        yield Finding("fail", "install", says, "infold uninstall claude && infold install claude")
