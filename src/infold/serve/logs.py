"""The proxy's log, as text or as JSON lines. It never holds content or credentials.

infold words its own messages so. Libraries do not: aiohttp quotes a malformed request's bytes, and an exception may
quote anything. So of their records only the source and the exception's type and place are kept.
"""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from infold.engine.events import Exchange, Stage
from infold.engine.faults import log


def to_stderr(as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


def json_line(time: float, level: str, message: str, **fields: Any) -> str:
    stamp = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": stamp, "level": level, "message": message} | fields)


def said(record: logging.LogRecord) -> str:
    """What may be shown of a record."""
    if record.name.partition(".")[0] == log.name:
        return record.getMessage()
    what = f"{record.name} logged a message at {record.filename}:{record.lineno}"
    if record.exc_info and (error := record.exc_info[1]):
        what += f": {type(error).__name__}"
        if frames := traceback.extract_tb(error.__traceback__):
            what += f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}"
    return what


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        if not self._as_json:
            return f"infold: {said(record)}"
        return json_line(record.created, record.levelname.lower(), said(record), **getattr(record, "fields", {}))


class RequestLog:
    """An observer that logs one line for each model call."""

    def __init__(self, tenant: str) -> None:
        self._tenant = tenant

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        if stage != "answered" or not (row := exchange.row):
            return
        fields = {"request_id": row.id, "tenant": self._tenant, "conversation": row.conversation, "api": row.wire}
        figures = {"status": row.status, "tokens_before": row.tokens_before, "tokens_after": row.tokens_after}
        log.info("request", extra={"fields": fields | figures | {"finished": row.finished}})
