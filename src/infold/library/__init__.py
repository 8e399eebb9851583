"""infold inside a Python program. It uses the same engine, settings and store as the proxy."""

from infold.library.compressing import Compressed, compress
from infold.library.session import engine, fold, unfold
from infold.library.tool import handle_unfold, unfold_tool

__all__ = ["Compressed", "compress", "engine", "fold", "handle_unfold", "unfold", "unfold_tool"]
