"""A fast cache with an expiry for each key, for one process or for all of a server's workers."""

from ._memoize import Memoized, memoize
from ._native import Cache, TooLargeError
from ._native import version as __version__

__all__ = ["Cache", "Memoized", "TooLargeError", "__version__"]

# A subclass could add it, but Python calls a C method fastest on the very type that defines it.
Cache.memoize = memoize  # type: ignore[assignment]
del memoize
