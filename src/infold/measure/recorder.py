"""Records each request that infold changed, before and after, for `infold probe`. The format is also Headroom's."""

import json
import logging
import os
import stat
import threading
from pathlib import Path

from infold.engine.events import Exchange, Stage
from infold.wire.request import Request, read

CAP = 2 << 30  # Bytes of recordings in the folder, whichever process wrote them.

log = logging.getLogger("infold")


class Recorder:
    """An observer. It writes at the "sent" stage, which no request waits for."""

    def __init__(self, folder: Path, cap: int = CAP) -> None:
        self._path = folder / f"compression-events-{os.getpid()}.jsonl"
        self._cap = cap
        self._lock = threading.Lock()
        self._on = True
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A shared folder such as /tmp is not ours to close. The file is private either way.
            if not folder.stat().st_mode & stat.S_ISVTX:
                folder.chmod(0o700)
            self._room = cap - sum(file.stat().st_size for file in folder.glob("compression-events-*.jsonl"))
            if not os.access(folder, os.W_OK):
                self._stop("it is not writable")
        except OSError as error:
            self._stop(error.strerror)

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        if stage != "sent" or not self._on or exchange.tokens_before == exchange.tokens_after:
            return
        line = _line(exchange)
        with self._lock:
            if not self._on:
                return
            if len(line) > self._room:
                self._stop(f"its recordings have reached {self._cap >> 20} MB")
                return
            try:
                with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                    file.write(line)
                self._room -= len(line)
            except OSError as error:
                self._stop(error.strerror)

    def _stop(self, why: str | None) -> None:
        self._on = False
        log.warning("not recording to %s: %s. Requests are still served", self._path.parent, why)


def _line(exchange: Exchange) -> bytes:
    slots = exchange.plan.history.slots if exchange.plan else []
    about = {
        "ts": exchange.time,
        "request_id": exchange.request_id,
        "provider": exchange.provider,
        "model": exchange.model,
        "tokens_before": exchange.tokens_before,
        "tokens_after": exchange.tokens_after,
        # One entry for each changed result, in order, so that the probes can tell which folder did what.
        "transforms_applied": ["+".join(slot.pin.folders) for slot in slots if slot.pin.view],
    }
    sent = read(exchange.request.wire, exchange.body) or exchange.request
    parts = (json.dumps(about)[:-1].encode(), _history(exchange.request), _history(sent))
    return b'%s, "original_messages": %s, "compressed_messages": %s}\n' % parts


def _history(request: Request) -> bytes:
    """The client's own bytes, unparsed. In JSON a raw line break can only be spacing."""
    return request.fields.raw(request.wire.history).translate(None, b"\r\n")
