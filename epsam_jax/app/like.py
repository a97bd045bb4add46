"""`--like`: the options that an earlier result was made with."""

import argparse
import warnings
from pathlib import Path

from epsam_jax._release import __version__
from epsam_jax.app.names import Sweep
from epsam_jax.errors import InputError
from epsam_jax.stylizer.record import Record, read_record, weights_digest
from epsam_jax.weights.loading import SHIPPED, load_model


def model_of(record: Record) -> str | None:
    """A record cannot name a file or a download. A shipped model is known by its weights, whatever it was called."""
    names = sorted(SHIPPED, key=lambda name: name != record["model"])
    return next((name for name in names if weights_digest(load_model(name)) == record["weights"]), None)


def _shipped_model(record: Record, result: Path) -> str:
    if name := model_of(record):
        return name
    if record["model"] not in SHIPPED:
        raise InputError(f"{result} was made with a model that is not shipped; give its file with --model")
    warnings.warn(
        f"{result} was made with other weights of {record['model']}, so the picture will differ", stacklevel=2
    )
    return record["model"]


def take_settings(options: argparse.Namespace) -> Record:
    """Fill in the options that were not given."""
    record = read_record(options.like)
    for name, value in (record["settings"] | {"method": record["method"]}).items():
        if getattr(options, name) is None and name != "blend":
            setattr(options, name, [value] if name in Sweep._fields and not isinstance(value, list | None) else value)
    options.model = options.model or _shipped_model(record, options.like)
    if record["version"] != __version__:
        warnings.warn(
            f"{options.like} was made by release {record['version']}, so the picture may differ", stacklevel=2
        )
    return record


def fit_to_inputs(options: argparse.Namespace, record: Record, styles: int) -> None:
    """Take the blend if it suits this many `styles`, and say which pictures were not given again."""
    if options.blend is None and record["inputs"].get("style") == styles:
        options.blend = record["settings"].get("blend")
    given = {"style": styles, "mask": len(options.mask), "protect": int(options.protect is not None)}
    for name, count in (given | {"style_mask": sum(map(bool, options.style_mask))}).items():
        if (recorded := record["inputs"].get(name)) and recorded != count:
            option = "--" + name.replace("_", "-")
            warnings.warn(f"{options.like} was made with {recorded} of {option}, and this has {count}", stacklevel=2)
