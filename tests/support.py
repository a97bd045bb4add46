import contextlib
import csv
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image, ImageOps

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer.rehearsal import compilers

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
NIGHT = examples.PAINTINGS / "starry_night.jpg"
INPUTS = ROOT.parent / "shared" / "inputs"
needs_inputs = pytest.mark.skipif(not INPUTS.exists(), reason="the collection of awkward files is not there")


def awkward_cases(video=False):
    if not INPUTS.exists():
        return []
    with (INPUTS / "cases.csv").open(encoding="utf-8") as file:
        cases = [case for case in csv.DictReader(file) if case["what"].startswith("video") == video]
    return [pytest.param(case, id=case["file"]) for case in cases]


def crop(path, width, height=None):
    return ImageOps.fit(ea.read_image(path), (width, height or width), Image.Resampling.LANCZOS)


def picture(path, width, height=None):
    return np.asarray(crop(path, width, height), np.float32) / 255


def random_model(architecture, spread=1.0):
    """No weight is left at a start of 0."""
    rng, shapes = np.random.default_rng(0), jax.eval_shape(lambda: ea.init_model(architecture, jax.random.key(0)))
    return jax.tree.map(
        lambda x: (spread * rng.normal(0.2, 1, x.shape) / np.sqrt(np.prod(x.shape[:-1]))).astype("f"), shapes
    )


def relative_error(actual, expected):
    return np.linalg.norm(np.asarray(actual, float) - expected) / np.linalg.norm(expected)


def assert_same_weights(a, b):
    jax.tree.map(np.testing.assert_array_equal, a.params, b.params)


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))


@contextlib.contextmanager
def compilations():
    """Collect an entry for each program that JAX lowers, whether or not a cache on disk then has it."""
    events = []

    def listen(event, *_, **__):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def count_calls(monkeypatch, module, name):
    """Return a list that gets each call's arguments. A rehearsal's calls compute nothing, and are left out."""
    calls, function = [], getattr(module, name)

    def counted(*arguments):
        if not compilers.get():
            calls.append(arguments)
        return function(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls
