"""infold folds an agent's tool results into smaller views that the model can unfold again.

Everything named here is public and keeps working. Submodules are internal unless the docs name them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from infold.errors import InfoldError as InfoldError
    from infold.errors import UnfoldError as UnfoldError
    from infold.integrations.clients import attach as attach
    from infold.integrations.transport import transport as transport
    from infold.library import Compressed as Compressed
    from infold.library import compress as compress
    from infold.library import fold as fold
    from infold.library import handle_unfold as handle_unfold
    from infold.library import unfold as unfold
    from infold.library import unfold_tool as unfold_tool
    from infold.library.compacting import compact as compact

__version__ = "0.1.0"

# Loaded on first use, so that `import infold` and `infold --help` cost nothing.
_HOMES = {
    "Compressed": "library",
    "InfoldError": "errors",
    "UnfoldError": "errors",
    "attach": "integrations.clients",
    "compact": "library.compacting",
    "compress": "library",
    "fold": "library",
    "handle_unfold": "library",
    "transport": "integrations.transport",
    "unfold": "library",
    "unfold_tool": "library",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'infold' has no attribute {name!r}")
    return getattr(import_module(f"infold.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
