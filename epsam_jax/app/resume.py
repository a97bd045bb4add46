"""Telling which jobs are finished: a result bears a mark, the digest of everything that made it."""

import functools
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from epsam_jax.app.destinations import Job
from epsam_jax.app.ledger import marks_in, noted_mark
from epsam_jax.errors import InputError
from epsam_jax.media.record_tag import read_tag
from epsam_jax.stylizer.masks import Mask

MARK = "mark"
"""Its name in a picture's record. A video's is in the ledger."""


def _file_digest(path: Path) -> str | None:
    """By the bytes alone, since data sets are copied from disk to disk between runs."""
    if not os.path.isfile(path):  # A pipe can be read only once.
        return None
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # Painting it will say what is wrong.
        return None


class Marks:
    def __init__(self, settings: object, model: Path, masks: Iterable[Mask | None]) -> None:
        """Takes what all jobs share."""
        drawn = [mask and (mask.image.size, hashlib.sha256(mask.image.tobytes()).hexdigest()) for mask in masks]
        self._shared = settings, _file_digest(model), drawn
        self._style_digest = functools.lru_cache(16)(_file_digest)
        self._ledger = functools.lru_cache(16)(marks_in)

    def of(self, job: Job) -> str | None:
        digests = [_file_digest(job.content), *map(self._style_digest, job.styles)]
        described = json.dumps([self._shared, job.pair.sweep, digests])
        return hashlib.sha256(described.encode()).hexdigest()[:16] if all(digests) else None

    def _found(self, job: Job, path: Path) -> object:
        if job.is_video:
            return noted_mark(path, self._ledger(path.parent))
        try:
            record = read_tag(path)
        except InputError:
            return None
        return record.get(MARK) if isinstance(record, dict) else None

    def is_finished(self, job: Job, mark: str | None) -> bool:
        return bool(mark) and all(os.path.isfile(path) and self._found(job, path) == mark for path in job.outputs)
