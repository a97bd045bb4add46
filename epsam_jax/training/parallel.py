"""Sharing a batch among devices and hosts. It is the one place that calls `jax.pmap`."""

import inspect
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from epsam_jax.errors import InputError

DEVICE_AXIS = "devices"


def on_any_host(flag: bool) -> bool:
    """Wait for all hosts, and return whether any has raised the flag."""
    return bool(multihost_utils.process_allgather(np.array(flag)).any()) if jax.process_count() > 1 else flag


def local_devices_used(batch_size: int) -> int:
    if jax.process_count() > 1 and batch_size % jax.device_count():
        raise InputError(f"config: batch_size {batch_size} must be a multiple of the {jax.device_count()} devices")
    share = batch_size // jax.process_count()
    return max(count for count in range(1, jax.local_device_count() + 1) if share % count == 0)


def on_devices(function: Callable[..., Any], shared: int, shared_result: bool = False) -> Callable[..., Any]:
    """Map `function` over the leading axis of its arguments, except the first `shared`, which all devices get."""
    mapped = len(inspect.signature(function).parameters) - shared
    return jax.pmap(
        function, DEVICE_AXIS, in_axes=(None,) * shared + (0,) * mapped, out_axes=None if shared_result else 0
    )
