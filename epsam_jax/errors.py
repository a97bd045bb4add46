"""What the library raises and warns about when the fault is in the input, not in the program."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class InputError(ValueError):
    """A file or setting cannot be used. The message is one line that names it."""


class WrongArgument(InputError, TypeError):
    """A call has an unknown keyword, or a value of the wrong type."""


class ConvergenceWarning(UserWarning):
    """A solve stopped at `max_iters` before it reached `tol`."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs the '{extra}' extra: pip install \".[{extra}]\" in the clone") from None


@contextmanager
def failing_alone(task: str) -> Iterator[None]:
    """Turn any failure of one task among many into an `InputError` that names it, so that the others go on."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        # XLA has no error type for it, and each backend has its own words.
        if isinstance(error, MemoryError) or re.search("RESOURCE_EXHAUSTED|out of memory", str(error), re.IGNORECASE):
            raise InputError(f"cannot {task}: out of memory; try a smaller size") from error
        first_line = str(error).partition("\n")[0]
        raise InputError(f"cannot {task}: {type(error).__name__}: {first_line}") from error
