"""Request in, request out: the only place where wire formats, folders, policy and the store meet."""

from infold.engine.core import Engine
from infold.engine.faults import Unavailable
from infold.engine.plan import Options

__all__ = ["Engine", "Options", "Unavailable"]
