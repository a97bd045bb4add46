"""Writing files so that a reader sees the old file or the whole new one."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epsam_jax.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has succeeded."""
    path = Path(path)
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if os.path.exists(scratch):
            scratch.unlink()


def identity(path: Path) -> object:
    """Equal for two names of one file, through links or on a file system that ignores case."""
    if os.path.exists(path):
        return (status := path.stat()).st_dev, status.st_ino
    return str(path.resolve()).casefold()


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a destination that is one of `inputs`, or that `atomic_path` could not write. Create nothing."""
    if os.path.exists(path) and identity(path) in map(identity, inputs):
        raise InputError(f"cannot write {path}: it is an input")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir():
        raise InputError(
            f"cannot write {path}: " + ("it is a folder" if path.is_dir() else f"{folder} is not a folder")
        )
    try:
        (probe := folder / f".{uuid.uuid4().hex}.part").touch()
        probe.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def files_under(folder: Path) -> list[Path]:
    """List the files of a folder and its subfolders in a fixed order, leaving out hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__MACOSX"]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def trim_cache(entries: Iterable[Path], max_bytes: int) -> None:
    """Remove the entries that have gone unused for longest, until the rest fit."""
    with suppress(OSError):  # Another process is trimming too, or the folder is read-only.
        statuses = {path: path.stat() for path in entries}
        excess = sum(status.st_size for status in statuses.values()) - max_bytes
        for path in sorted(statuses, key=lambda path: max(statuses[path].st_atime, statuses[path].st_mtime)):
            if excess > 0:
                path.unlink()
                excess -= statuses[path].st_size
