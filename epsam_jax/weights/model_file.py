"""Our model file: safetensors, with the architecture, origin and format version in its metadata."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict
from jax.typing import DTypeLike

from epsam_jax.errors import InputError
from epsam_jax.files import PathLike, atomic_path
from epsam_jax.model.model import Architecture, Model, init_model
from epsam_jax.model.settings import from_json

FORMAT_VERSION = 5
METADATA_KEY = "epsam_jax"  # One entry, since safetensors writes several in no fixed order.

Tensors = Mapping[str, np.ndarray]


def _checksum(header: dict[str, Any], tensors: Tensors) -> str:
    """Hash the tensors' bytes and, from version 5 on, first the rest of the header and the tensors' layout."""
    digest, names = hashlib.sha256(), sorted(tensors)
    if header["format_version"] >= 5:
        layout = [(name, tensors[name].dtype.name, tensors[name].shape) for name in names]
        digest.update(json.dumps([header | {"sha256": ""}, layout], sort_keys=True).encode())
    for name in names:
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def save_model(model: Model, path: PathLike, dtype: DTypeLike = "float32") -> None:
    """Write a model file atomically. `dtype="float16"` halves its size."""
    with np.errstate(over="ignore"):
        tensors = {name: np.array(x, dtype, order="C") for name, x in flatten_dict(model.params, sep="/").items()}
    if not all(np.isfinite(x).all() for x in tensors.values()):
        raise InputError(f"cannot write {path}: some weights are not finite in {np.dtype(dtype)}")
    header = {
        "format_version": FORMAT_VERSION,
        "architecture": dataclasses.asdict(model.architecture),
        "origin": model.origin,
    }
    header["sha256"] = _checksum(header, tensors)
    with atomic_path(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, {METADATA_KEY: json.dumps(header)}))


def list_names(label: str, names: list[str]) -> str:
    return f"{label} {', '.join(names[:8])}" + (f" and {len(names) - 8} more" if len(names) > 8 else "")


def build_model(architecture: Architecture, tensors: Tensors, origin: str) -> Model:
    """Make a model from tensors named by their path in `params`, or list every way in which they do not fit."""
    expected = flatten_dict(jax.eval_shape(lambda: init_model(architecture, jax.random.key(0))).params, sep="/")
    faults = {
        "missing": [name for name in expected if name not in tensors],
        "unexpected": [name for name in tensors if name not in expected],
        "wrong shape in": [
            name for name in expected if name in tensors and tensors[name].shape != expected[name].shape
        ],
        "non-finite values in": [name for name, x in tensors.items() if not np.isfinite(x).all()],
    }
    if any(faults.values()):
        raise InputError("; ".join(list_names(label, names) for label, names in faults.items() if names))
    return _assemble(architecture, tensors, origin)


def _assemble(architecture: Architecture, tensors: Tensors, origin: str) -> Model:
    params = {name: jax.device_put(np.asarray(x, np.float32)) for name, x in tensors.items()}
    return Model(unflatten_dict(params, sep="/"), architecture, origin)


def from_model_file(metadata: str, tensors: Tensors, known_to_fit: bool = False) -> Model:
    """`known_to_fit` spares a shipped file the check of its shapes, which takes most of a second."""
    try:
        header = json.loads(metadata)
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"its format version is {header['format_version']}; upgrade epsam_jax to read it")
        if _checksum(header, tensors) != header["sha256"]:
            raise InputError("it is damaged: its contents do not match their checksum")
        architecture, origin = from_json(Architecture, header["architecture"]), str(header["origin"])
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"its metadata is damaged ({error})") from error
    return (_assemble if known_to_fit else build_model)(architecture, tensors, origin)
