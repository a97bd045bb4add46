"""Lines for the terminal, whatever the names in them hold."""

import io
import re
import sys

from tqdm import tqdm


def escape_what_cannot_be_encoded() -> None:
    """Have standard output treat a name as standard error does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: repr(control[0])[1:-1], text)


def say(text: str) -> None:
    tqdm.write(_one_line(text))


def complain(text: str) -> None:
    tqdm.write(_one_line(text), file=sys.stderr)
