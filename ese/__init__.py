"""Entropically secure encryption: one-time-pad secrecy from far less key.

The public names are listed in `__init__.pyi`, and loaded on first use.
"""

import lazy_loader

from ese.system import forks as _forks  # noqa: F401  # its hook must be there before the first lazy import

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
