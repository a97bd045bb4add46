"""A hidden list of the results that lie among their own inputs, by which a later run tells the two apart.

A result that has been renamed or edited since no longer matches its line, and so counts as the user's own picture.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from epsam_jax.files import writing

_NAME = ".epsam-results"


def _line(path: Path) -> str:
    status = path.stat()
    return json.dumps([path.name, status.st_size, status.st_mtime_ns])


def record_result(path: Path) -> None:
    ledger = path.with_name(_NAME)
    with writing(ledger), ledger.open("a", encoding="ascii") as file:
        file.write(_line(path) + "\n")


def without_results(files: Iterable[Path]) -> list[Path]:
    files = list(files)
    ledgers = filter(os.path.isfile, {file.with_name(_NAME) for file in files})
    lines = {ledger.parent: set(ledger.read_text("ascii", "replace").splitlines()) for ledger in ledgers}
    return [
        file
        for file in files
        if not (file.parent in lines and os.path.isfile(file) and _line(file) in lines[file.parent])
    ]
