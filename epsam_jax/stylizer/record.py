"""What a result says of how it was made. It holds no name or path of the user's files."""

import hashlib
from typing import Any, TypedDict

import jax
import numpy as np

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike
from epsam_jax.media.record_tag import read_tag
from epsam_jax.model.model import Model
from epsam_jax.stylizer.arguments import KINDS, SWEPT, check_types

SETTINGS = ("eps", "abstraction", "seed", "size", "strength", "blend", "preserve_color", "style_size")


class Record(TypedDict):
    version: str
    model: str | None
    """Its name, if it is a shipped one."""
    weights: str
    method: str | None
    """None is the model's own."""
    inputs: dict[str, int]
    """How many pictures were given as `style`, `mask`, `style_mask` and `protect`."""
    settings: dict[str, Any]
    """Keyword arguments of the call. A sheet has lists, for `sweep`."""


def weights_digest(model: Model) -> str:
    digest = hashlib.sha256()
    for x in jax.tree.leaves(model.params):
        digest.update(np.ascontiguousarray(x).view(np.uint8).data)
    return digest.hexdigest()[:16]


def read_record(path: PathLike) -> Record:
    """Return the record of a result that `write_image` wrote."""
    record = read_tag(path)
    types: dict[str, Any] = {"version": str, "model": str | None, "weights": str, "method": str | None}
    types |= {"inputs": dict, "settings": dict}
    if not (isinstance(record, dict) and all(isinstance(record.get(name, ()), kind) for name, kind in types.items())):
        raise InputError(f"{path}: its record of settings is damaged")
    if unknown := record["settings"].keys() - SETTINGS:
        raise InputError(f"{path}: release {record['version']} made it with {min(unknown)}; upgrade epsam_jax")
    check_types(record["settings"], KINDS | SWEPT, SETTINGS, f"{path}: its record of settings is damaged")
    return record  # type: ignore[return-value]


def read_settings(path: PathLike) -> dict[str, Any]:
    """Return the keyword arguments that a result was painted with."""
    return read_record(path)["settings"]
