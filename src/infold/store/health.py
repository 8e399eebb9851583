"""What a database could do when it was last used. While it is not "ok", nobody waits for it: see each database."""

import logging
from collections import Counter
from typing import Literal

State = Literal["ok", "read-only", "down"]
Incident = Literal["corrupt store", "deleted store", "damaged record", "lost write"]

log = logging.getLogger("infold")


class Health:
    def __init__(self) -> None:
        self.state: State = "ok"
        self.cause = ""
        self.reached = False  # Whether it has ever answered this process.
        self.outages = 0
        self.incidents: Counter[str] = Counter()

    def failed(self, cause: str, readable: bool) -> None:
        if self.state == "ok":
            self.outages += 1
        self.state = "read-only" if readable else "down"
        self.cause = cause

    def worked(self, wrote: bool) -> None:
        self.reached = True
        if self.state != "ok" and wrote:
            self.state, self.cause = "ok", ""
            log.info("the store works again")
        elif self.state == "down":
            self.state = "read-only"

    def note(self, incident: Incident, message: str) -> None:
        self.incidents[incident] += 1
        # Logged the first, second, fourth time and so on, or a lasting fault could fill a disk.
        if self.incidents[incident].bit_count() == 1 or incident.endswith("store"):
            log.warning("%s", message)
