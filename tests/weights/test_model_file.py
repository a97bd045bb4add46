import jax
import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax.weights.loading import SHIPPED
from tests.support import DATA, assert_same_weights, relative_error


def test_round_trip_is_exact_even_for_transposed_arrays(tiny_multilevel, tmp_path):
    ea.save_model(jax.tree.map(lambda x: np.array(x, order="F"), tiny_multilevel), tmp_path / "model.safetensors")
    loaded = ea.load_model(tmp_path / "model.safetensors")
    assert (loaded.architecture, loaded.origin) == (tiny_multilevel.architecture, tiny_multilevel.origin)
    assert_same_weights(loaded, tiny_multilevel)


@pytest.mark.parametrize(
    "version, name", [(1, "mirrored"), (1, "multilevel"), (2, "slim"), (3, "sketch"), (4, "slack"), (4, "strokes")]
)
def test_released_formats_still_paint_the_same(version, name):
    """Never regenerate these files: they stand for the models that users have stored."""
    stored = np.load(DATA / f"format_{version}" / "pictures.npz")
    model = ea.load_model(DATA / f"format_{version}" / f"{name}.safetensors")
    assert relative_error(ea.stylize(model, stored["content"], stored["style"], 0.03, tol=1e-5), stored[name]) < 1e-3


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda data: data[: len(data) // 2], "damaged"),
        (lambda data: b"", "damaged"),
        (lambda data: b"<html>not found</html>", "not a model file"),
        (lambda data: data[:-4] + bytes([data[-4] ^ 1]) + data[-3:], "checksum"),
        (lambda data: data.replace(b'format_version\\": 4', b'format_version\\": 9'), "upgrade"),
        (lambda data: data.replace(b"architecture", b"architexture"), "metadata is damaged"),
        (lambda data: data.replace(b"decoder/conv1_1/bias", b"decoder/conv1_9/bias"), "missing decoder/conv1_1/bias"),
    ],
)
def test_a_damaged_file_is_named(tiny_mirrored, tmp_path, damage, message):
    ea.save_model(tiny_mirrored, path := tmp_path / "mine.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ea.InputError, match=f"mine.safetensors.*{message}"):
        ea.load_model(path)


def test_weights_that_overflow_half_precision_are_not_written(tiny_mirrored, tmp_path):
    with pytest.raises(ea.InputError, match="not finite"):
        ea.save_model(jax.tree.map(lambda x: np.asarray(x) + 1e5, tiny_mirrored), tmp_path / "m.safetensors", "float16")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name, megabytes", [("default", 15), ("fast", 3)])
def test_shipped_models_are_small_and_pass_the_checks_that_their_names_skip(name, megabytes):
    assert SHIPPED[name].stat().st_size <= megabytes * 1e6
    assert_same_weights(ea.load_model(SHIPPED[name]), ea.load_model(name))
