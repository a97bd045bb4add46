"""Settings that a model file stores. Each has a range, so that a damaged file is refused before it is built.

A default never changes: a file that is older than a setting is read with it.
"""

import dataclasses
import numbers
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from epsam_jax.errors import InputError

Knot = tuple[float, float]
"""An eps, and a schedule's value there."""


def at_eps(schedule: tuple[Knot, ...], eps: ArrayLike) -> Array:
    """Interpolate linearly in log eps between knots in rising order."""
    knots, values = np.transpose(schedule)
    return jnp.interp(jnp.log(eps), np.log(knots), values)


def within[T](default: T, low: float, high: float) -> T:
    """Declare a field of `Settings`: numbers of the default's kind and shape, from `low` to `high`."""
    return dataclasses.field(default=default, metadata={"range": (low, high)})


@dataclasses.dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "range" in field.metadata:
                _check_range(field, getattr(self, field.name))


def _check_range(field: dataclasses.Field, value: Any) -> None:
    (low, high), like, given = field.metadata["range"], np.asarray(field.default), np.array(value, object)
    kind = numbers.Real if like.dtype.kind == "f" else numbers.Integral
    if given.shape != like.shape or not all(isinstance(x, kind) and low <= x <= high for x in given.flat):
        raise InputError(f"{field.name} must be like {field.default}, from {low:g} to {high:g}; got {value!r:.60}")


def with_tuples(value: Any) -> Any:
    """Turn JSON's lists, at any depth, back into tuples, which can be hashed."""
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def from_json[T](kind: type[T], stored: dict[str, Any]) -> T:
    """Undo `dataclasses.asdict` and JSON."""
    groups = {name: type(x) for name, x in vars(kind()).items() if dataclasses.is_dataclass(x)}
    return kind(
        **{name: from_json(groups[name], x) if name in groups else with_tuples(x) for name, x in stored.items()}
    )
