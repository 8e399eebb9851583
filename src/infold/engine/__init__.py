"""Request in, request out: the only place where wire formats, folders, policy and the store meet.

    load -> decide -> commit -> render

`load` reads the store into a snapshot. `decide` turns the snapshot into a plan, and does no I/O. `commit` stores the
plan's decisions, and the first writer wins. `render` writes the plan's edits into the client's bytes.
"""

from infold.engine.core import Engine
from infold.engine.faults import Unavailable
from infold.engine.snapshot import Options

__all__ = ["Engine", "Options", "Unavailable"]
