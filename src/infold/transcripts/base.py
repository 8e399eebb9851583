"""What every client's reader is built on. No value in a record is trusted to have its usual type."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

from infold.transcripts.draft import Draft
from infold.transcripts.model import Conversation, Json, Tally
from infold.wire.base import table


class Reader:
    """Reads the records of one file. A record of the wrong shape may raise, so add it under `tolerant`."""

    client: ClassVar[str]

    def __init__(self, path: Path, tally: Tally) -> None:
        self.path = path
        self.tally = tally
        self.ready: list[Conversation] = []  # Finished, and not yet handed on.
        self.draft = Draft(Conversation(self.client, path, path.name.partition(".json")[0]))

    @staticmethod
    def claims(record: Json) -> bool:
        raise NotImplementedError

    def add(self, record: Json) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        self.ready += self.draft.finish()

    def torn(self) -> None:
        self.tally.torn[str(self.path)] += 1

    @contextmanager
    def tolerant(self) -> Iterator[None]:
        """One odd record is counted, and does not cost the rest."""
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            self.torn()

    def unknown(self, kind: Any) -> None:
        self.tally.unknown[f"{self.client}: {str(kind)[:40]}"] += 1

    def next_stretch(self, draft: Draft) -> Draft:
        """Ends a draft at a compaction. The stretches after `abc` are `abc#2`, `abc#3` and so on."""
        finished = list(draft.finish())
        self.ready += finished
        name, _, number = draft.about.id.rpartition("#")
        if not finished:
            id = draft.about.id
        elif name and number.isdecimal():
            id = f"{name}#{int(number) + 1}"
        else:
            id = f"{draft.about.id}#2"
        following = Draft(replace(draft.about, id=id))
        following.now = draft.now
        return following


def seconds(stamp: Any) -> float | None:
    """Epoch seconds, from an ISO 8601 string or from a count of seconds or milliseconds."""
    stamp = _number(stamp)
    if isinstance(stamp, str):
        try:
            moment = datetime.fromisoformat(stamp)
        except ValueError:
            return None
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if isinstance(stamp, int | float) and 0 <= stamp < 1e14:
        return stamp / 1000 if stamp > 1e11 else float(stamp)
    return None


def counts(record: Any, *names: str) -> list[int]:
    """Token counts by name, with 0 for any that is missing or is not a count."""
    values = (_number(table(record).get(name)) for name in names)
    return [int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0 for value in values]


def _number(value: Any) -> Any:
    """A number that was saved as text becomes a number again. Anything else stays as it is."""
    return float(value) if isinstance(value, str) and value.replace(".", "", 1).isdecimal() else value
