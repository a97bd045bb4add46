"""A hidden list of results, by which a later run knows those that lie among their own inputs, and finished videos.

A result that has been renamed or edited since no longer matches its line, and so counts as the user's own picture.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from epsam_jax.files import writing

_NAME = ".epsam-results"


def _key(path: Path) -> str:
    status = path.stat()
    return json.dumps([path.name, status.st_size, status.st_mtime_ns])


def record_result(path: Path, mark: str | None) -> None:
    ledger = path.with_name(_NAME)
    with writing(ledger), ledger.open("a", encoding="ascii") as file:
        file.write(f"{_key(path)}\t{mark or ''}\n")


def marks_in(folder: Path) -> dict[str, str]:
    lines = (folder / _NAME).read_text("ascii", "replace").splitlines() if os.path.isfile(folder / _NAME) else []
    return dict(line.partition("\t")[::2] for line in lines)


def noted_mark(path: Path, marks: dict[str, str]) -> str | None:
    """Return None if the file is not a result, given the `marks_in` its folder."""
    return marks.get(_key(path)) if marks and os.path.isfile(path) else None


def without_results(files: Iterable[Path]) -> list[Path]:
    folders = {file: file.parent for file in files}
    marks = {folder: marks_in(folder) for folder in set(folders.values())}
    return [file for file, folder in folders.items() if noted_mark(file, marks[folder]) is None]
