import dataclasses
import json

import jax
import numpy as np
import pytest
import safetensors.numpy

import epsam_jax as ea
from epsam_jax.model.marginals import Marginals
from epsam_jax.weights.loading import SHIPPED, read_safetensors
from tests.support import DATA, assert_same_weights, relative_error


def test_round_trip_is_exact_even_for_transposed_arrays(tiny_multilevel, tmp_path):
    ea.save_model(jax.tree.map(lambda x: np.array(x, order="F"), tiny_multilevel), tmp_path / "model.safetensors")
    loaded = ea.load_model(tmp_path / "model.safetensors")
    assert (loaded.architecture, loaded.origin) == (tiny_multilevel.architecture, tiny_multilevel.origin)
    assert_same_weights(loaded, tiny_multilevel)


@pytest.mark.parametrize(
    "version, name",
    [(1, "mirrored"), (1, "multilevel"), (2, "slim"), (3, "sketch"), (4, "slack"), (4, "strokes"), (5, "pyramid")],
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
        (lambda data: data.replace(b'format_version\\": 5', b'format_version\\": 9'), "upgrade"),
        (lambda data: data.replace(b"architecture", b"architexture"), "checksum"),
        (lambda data: data.replace(b"sha256", b"sha257"), "metadata is damaged"),
        (lambda data: data.replace(b'grain\\": 0.3', b'grain\\": 0.4'), "checksum"),
        (lambda data: data.replace(b'format_version\\": 5', b'format_version\\": 4'), "checksum"),
        (lambda data: data.replace(b"F32", b"I32", 1), "checksum"),
        (lambda data: data.replace(b"decoder/conv1_1/bias", b"decoder/conv1_9/bias"), "checksum"),
    ],
)
def test_a_damaged_file_is_named(tiny_mirrored, tmp_path, damage, message):
    ea.save_model(tiny_mirrored, path := tmp_path / "mine.safetensors")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ea.InputError, match=f"mine.safetensors.*{message}"):
        ea.load_model(path)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"decoder_depths": [0, 100_000, 1, 1]}, "decoder_depths must be"),
        ({"encoder_widths": [4, 0, 8, 8]}, "width may be 0 only"),
        ({"decoder_widths": [4, 4, 8]}, "decoder_widths must be"),
        ({"key_size": 8.5}, "key_size must be"),
        ({"grain": float("nan")}, "grain must be"),
        ({"sketch": "1"}, "sketch must be"),
        ({"patch_prior": {"exemplars": 10**9}}, "exemplars must be"),
        ({"patch_prior": 1}, "metadata is damaged"),
        ({"wings": 2}, "metadata is damaged"),
        ({"cues": True}, "missing decoder/cues2/kernel"),
    ],
)
def test_an_older_files_architecture_is_checked_though_it_has_no_checksum(tmp_path, fields, message):
    metadata, tensors = read_safetensors(DATA / "format_1" / "multilevel.safetensors")
    header = json.loads(metadata["epsam_jax"])
    header["architecture"] |= fields
    safetensors.numpy.save_file(tensors, path := tmp_path / "mine.safetensors", {"epsam_jax": json.dumps(header)})
    with pytest.raises(ea.InputError, match=f"mine.safetensors.*{message}"):
        ea.load_model(path)


def test_a_file_keeps_settings_that_are_not_the_defaults(tiny_multilevel, tmp_path):
    marginals = Marginals(strength=((1e-5, 0.1), (1e-3, 0.2), (1.0, 0.3)), colour_bins=7)
    architecture = dataclasses.replace(tiny_multilevel.architecture, marginals=marginals)
    ea.save_model(tiny_multilevel.replace(architecture=architecture), tmp_path / "model.safetensors")
    assert ea.load_model(tmp_path / "model.safetensors").architecture == architecture


def test_weights_that_overflow_half_precision_are_not_written(tiny_mirrored, tmp_path):
    with pytest.raises(ea.InputError, match="not finite"):
        ea.save_model(jax.tree.map(lambda x: np.asarray(x) + 1e5, tiny_mirrored), tmp_path / "m.safetensors", "float16")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name, megabytes", [("multilevel", 15), ("fast", 3), ("pyramid", 15)])
def test_shipped_models_are_small_and_pass_the_checks_that_their_names_skip(name, megabytes):
    assert SHIPPED[name].stat().st_size <= megabytes * 1e6
    assert_same_weights(ea.load_model(SHIPPED[name]), ea.load_model(name))
