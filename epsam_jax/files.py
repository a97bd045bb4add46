"""Finding files, and writing them so that a reader sees the old file or the whole new one."""

import collections
import functools
import os
import shutil
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from epsam_jax.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report what the system refuses as a failure to write `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def _scratch_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.part"


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path`, and takes its permissions, once the block has succeeded."""
    path = Path(path)
    scratch = _scratch_in(path.parent)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isfile(path):
                scratch.touch(0o600)  # The old file may be private.
            yield scratch
            with suppress(OSError):  # There is no old file, or the file system has no permissions.
                shutil.copymode(path, scratch)
            scratch.replace(path)
    finally:
        if os.path.exists(scratch):
            scratch.unlink()


def real_path(path: PathLike) -> Path:
    """Like `Path.resolve`, which raises on a link to itself."""
    return Path(os.path.realpath(path))


def quick_resolver() -> Callable[[PathLike], str]:
    """Return `os.path.realpath` for the names of many files, which resolves each folder once."""
    real_folder = functools.cache(lambda folder: os.path.join(os.path.realpath(folder), ""))

    def resolve(path: PathLike) -> str:
        folder, name = os.path.split(path)
        return os.path.realpath(path) if os.path.islink(real := real_folder(folder) + name) else real

    return resolve


def identity(path: PathLike, resolve: Callable[[PathLike], str] = os.path.realpath) -> object:
    """Equal for two names of one file: through links, through folders yet to be made, or where case is ignored."""
    real = resolve(path)
    try:
        status = os.stat(real)
    except OSError:
        return real.casefold()
    return status.st_dev, status.st_ino


def check_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a destination that is one of `inputs`, or that `atomic_path` could not write. Create nothing."""
    if os.path.exists(real_path(path)) and identity(path) in map(identity, inputs):
        raise InputError(f"cannot write {path}: it is an input")
    if os.path.isdir(real_path(path)):
        raise InputError(f"cannot write {path}: it is a folder")
    folder = next(filter(os.path.lexists, path.absolute().parents))
    if not os.path.isdir(folder):
        raise InputError(f"cannot write {path}: {folder} is not a folder")
    with writing(path):
        for name in path.absolute().relative_to(folder).parts:
            with suppress(FileNotFoundError):
                (folder / name).lstat()  # Only the file system knows how long a name may be.
        (probe := _scratch_in(folder)).touch()
        probe.unlink()


def files_under(folder: Path) -> list[Path]:
    """List the files of a folder and its subfolders in a fixed order, leaving out hidden ones, pipes and devices.

    Links are followed, but no folder is entered twice, nor one that contains the way to it. A broken link is listed,
    so that reading it says what is wrong.
    """
    found: list[Path] = []
    seen: set[Path] = set()
    waiting = collections.deque([folder] if os.path.isdir(folder) else [])
    while waiting:
        if (real := real_path(current := waiting.popleft())) in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(current) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            warnings.warn(f"cannot read {current}: {error.strerror}", stacklevel=2)
            continue
        for entry in (entry for entry in entries if not entry.name.startswith((".", "__MACOSX"))):
            path = current / entry.name
            if entry.is_file(follow_symlinks=False):  # The listing tells, with no call to the system.
                found.append(path)
            elif not os.path.isdir(path):
                found += [path] if os.path.isfile(path) or not os.path.exists(path) else []
            elif not path.is_symlink():
                waiting.appendleft(path)  # Ahead of the links, so that a folder is listed under its own name.
            elif real_path(path) not in {*real.parents, *real_path(folder).parents}:
                waiting.append(path)
    return sorted(found, key=lambda path: path.parts)


def trim_cache(entries: Iterable[Path], max_bytes: int) -> None:
    """Remove the entries that have gone unused for longest, until the rest fit."""
    with suppress(OSError):  # Another process is trimming too, or the folder is read-only.
        statuses = {path: path.stat() for path in entries}
        excess = sum(status.st_size for status in statuses.values()) - max_bytes
        for path in sorted(statuses, key=lambda path: max(statuses[path].st_atime, statuses[path].st_mtime)):
            if excess > 0:
                path.unlink()
                excess -= statuses[path].st_size
