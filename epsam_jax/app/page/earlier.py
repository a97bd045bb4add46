"""Setting the controls as an earlier result records them."""

from pathlib import Path
from typing import Any

from epsam_jax.app.like import model_of
from epsam_jax.app.page.order import Order
from epsam_jax.errors import InputError
from epsam_jax.stylizer.record import read_record
from epsam_jax.weights.loading import SHIPPED

_TAKEN = ("eps", "abstraction", "seed", "strength", "style_size", "preserve_color")  # Its size may be a preview's.
_MASKS = {"mask": "a region to paint", "protect": "a likeness to keep", "style_mask": "a part of a painting"}


def settings_like(result: Path, served: str, served_weights: str | None) -> tuple[dict[str, Any], str]:
    """Return values by the name of their control, and a sentence on what a result cannot bring along."""
    record = read_record(result)
    settings, inputs = record["settings"], record["inputs"]
    values = {name: settings.get(name, getattr(Order, name)) for name in _TAKEN}
    if any(isinstance(value, list) for value in values.values()):
        raise InputError(f"{result} is a sheet of several settings: choose one of its pictures")
    blend = settings.get("blend") or []
    values["share"] = round(blend[1] / sum(blend), 12) if len(blend) == 2 else 0.5
    model = served if record["weights"] == served_weights else model_of(record)
    values["model"] = model or (record["model"] if record["model"] in SHIPPED else served)
    values["method"] = record["method"]

    words = "The settings are taken."
    paintings = [f"{inputs['style']} paintings"] if inputs.get("style", 1) > 1 else []
    if used := paintings + [description for name, description in _MASKS.items() if inputs.get(name)]:
        words += f" It also had {' and '.join(used)}, which it does not hold."
    if model is None:
        words += " It was painted with other weights, so the picture will differ."
    return values, words
