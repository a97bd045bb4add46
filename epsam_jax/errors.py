"""What the library raises and warns about when the fault is in the input, not in the program."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names it."""


class ConvergenceWarning(UserWarning):
    """A solve stopped at `max_iters` before it reached `tol`."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs the '{extra}' extra: pip install \".[{extra}]\" in the clone") from None
