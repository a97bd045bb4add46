"""The peak memory of a command."""

import os
import subprocess
import sys
from collections.abc import Sequence


def peak_gigabytes(command: Sequence[object], cwd: str | None = None) -> float:
    """Run a command to its end and return the resident size of its largest process. Linux only, which reports KiB."""
    process = subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {process.args!r}")
    return usage.ru_maxrss * 1024 / 1e9
