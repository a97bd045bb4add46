"""The one place that calls `jax.pmap`."""

import inspect
from collections.abc import Callable
from typing import Any

import jax

DEVICE_AXIS = "devices"


def on_devices(function: Callable[..., Any], shared: int, shared_result: bool = False) -> Callable[..., Any]:
    """Map `function` over the leading axis of its arguments, except the first `shared`, which all devices get."""
    mapped = len(inspect.signature(function).parameters) - shared
    return jax.pmap(
        function, DEVICE_AXIS, in_axes=(None,) * shared + (0,) * mapped, out_axes=None if shared_result else 0
    )
