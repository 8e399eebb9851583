"""What `infold install` and `infold uninstall` tell the user. No password or token is printed."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from infold import settings
from infold.agents.config import dig
from infold.agents.install import changes, editing, files, managers
from infold.agents.install import journal as journals
from infold.agents.install.changes import Made
from infold.agents.install.journal import Journal, Service
from infold.agents.launch import host_of
from infold.errors import InfoldError
from infold.phrasing import counted
from infold.policy import ledger
from infold.store import browsing, open_store, retention

_SECRETS = re.compile(r'(?<=://)[^/@"]+(?=@)|(?<=/t/)[\w.~-]{16,}|(?<=\?)[^"]+|(?<=Token": ")[^"]+')
_RECENT_DAYS = 30


def of_service(service: Service) -> Iterator[str]:
    if service.manager:
        yield f"A user service, which {service.manager} starts and restarts:"
        yield from (f"  write {file}" for file in managers.describe(service, journals.location().parent).files)
    else:
        yield "A proxy that you start yourself, with `infold service`:"
    for listener in service.listeners:
        yield f"  listen on {listener.address}, for {host_of(listener.origin)}"
    yield f"  and keep these variables for it, as infold sees them now: {', '.join(service.environment)}"


def of_changes(news: Iterable[Made]) -> Iterator[str]:
    for file, its_changes in groupby(news, lambda made: made.change.file):
        yield f"In {file}:"
        for made in its_changes:
            change = made.change
            if change.joins_list:
                yield f"  add {_shown(change.value)} to {change.key}"
            elif made.replaced:
                yield f"  set {change.key} to {_shown(change.value)}, in place of {_shown_briefly(made.previous)}"
            else:
                yield f"  set {change.key} to {_shown(change.value)}"


def of_undoing(agents: Sequence[str], journal: Journal) -> Iterator[str]:
    addresses = [journal.remote] if journal.remote else list(journal.upstreams)
    for agent in agents:
        for file in editing.files_of_agent(agent, journal):
            restored = editing.unedited(file, journal)
            if restored is None:
                yield f"Delete {file}, which infold made."
            else:
                yield f"In {file}:"
                yield from _undone_in(file, journal)
                if any(address in restored for address in addresses):
                    yield "  It will still hold infold's address, in a setting of your own. Take that out by hand."
    if set(agents) >= set(journal.agents):
        yield from (f"Delete {file}, and stop the service." for file in journal.service_files)


def _undone_in(file: str, journal: Journal) -> Iterator[str]:
    present = editing.settings_in(file) if files.read(Path(file)) else {}
    for made in journal.records_of(file)[-1].made:
        change = made.change
        if changes.infolds_value(present, change) is None:
            if not change.joins_list and dig(present, *change.path) not in (None, made.previous):
                yield f"  keep {change.key}, which you have changed since"
        elif change.joins_list:
            yield f"  take {_shown(change.value)} out of {change.key}"
        elif made.replaced:
            yield f"  set {change.key} back to {_shown_briefly(made.previous)}"
        else:
            yield f"  remove {change.key}"


def about_resuming(agents: Sequence[str], journal: Journal) -> Iterator[str]:
    """Which recent conversations would suffer if they were resumed without infold."""
    folded, too_long = None, 0  # Not known of a team's store, or of one that cannot be opened.
    if not journal.remote:
        with suppress(InfoldError):
            folded, too_long = _recent_conversations(agents)
    if folded == 0:
        return
    which = f"{counted(folded, 'conversation')} of the last {_RECENT_DAYS} days" if folded else "Some conversations"
    keeper = "Only your team's proxy" if journal.remote else "`infold wrap` still"
    yield (
        f"{which} went out folded. Resumed without infold, each rewrites the prompt cache and may lose the model's "
        f"thinking, once. {keeper} resumes them as they were."
    )
    if too_long:
        yield f"{too_long} of them may not fit the model's window without infold. Compact those in their agent first."


def _recent_conversations(agents: Sequence[str]) -> tuple[int, int]:
    """How many went out smaller than their agent sent them, and how many of those are too long otherwise."""
    latest: dict[str, ledger.Row] = {}
    chosen = settings.load()
    if not chosen.store and not (chosen.home / "store.db").exists():
        return 0, 0
    with closing(open_store(chosen)) as store:
        for row in browsing.newest(store, since=time.time() - _RECENT_DAYS * retention.DAY):
            if row.purpose != "keep-warm":
                latest.setdefault(row.conversation, row)
    clients = {"", *("claude-code" if agent == "claude" else agent for agent in agents)}  # One with no name may be any.
    folded = [row for row in latest.values() if row.client in clients and row.tokens_after < row.tokens_before]
    return len(folded), sum(map(ledger.overfull, folded))


def _shown(value: Any) -> str:
    return _SECRETS.sub("***", json.dumps(value, ensure_ascii=False))


def _shown_briefly(previous: Any) -> str:
    """A table of the user's may hold any secret."""
    return "your own" if isinstance(previous, dict | list) else _shown(previous)
