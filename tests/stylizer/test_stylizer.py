import itertools

import jax
import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import engine
from epsam_jax.stylizer.sizes import content_size, painting_size
from tests.support import (
    INPUTS,
    NIGHT,
    awkward_cases,
    compilations,
    count_calls,
    crop,
    difference,
    needs_inputs,
    picture,
)

PHOTO = crop(examples.CONTENT, 61, 50)


@pytest.mark.parametrize("name", ["shipped", "fast"])
def test_equals_the_pure_function_whatever_the_padding(name, request):
    stylizer = ea.Stylizer(request.getfixturevalue(name))
    expected = ea.stylize(stylizer.model, picture(examples.CONTENT, 37, 50), picture(NIGHT, 51, 40), 1e-2)
    result = stylizer(crop(examples.CONTENT, 37, 50), crop(NIGHT, 51, 40), style_size=40)
    assert difference(result, 255 * np.clip(expected, 0, 1)).max() < 1


def test_the_picture_has_the_paintings_colours_and_the_photographs_layout(stylizer, night):
    result, painting = np.asarray(stylizer(PHOTO, night)), np.asarray(ea.read_image(NIGHT))
    assert difference(result.mean((0, 1)), painting.mean((0, 1))).max() < 12
    assert np.corrcoef(result.mean(-1).ravel(), np.asarray(PHOTO).mean(-1).ravel())[0, 1] > 0.5


def test_the_fast_models_knob_works(fast):
    pictures = ea.Stylizer(fast).sweep(PHOTO, NIGHT, [1, 1e-1, 1e-3], style_size=48)
    assert all(difference(*pair).mean() > 5 for pair in itertools.pairwise(pictures))


def test_a_sweep_encodes_once_and_equals_single_calls(stylizer, night, monkeypatch):
    calls = count_calls(monkeypatch, engine, "_encode")
    flat, sharp = stylizer.sweep(PHOTO, night, [1, 1e-3])
    assert len(calls) == 1 and difference(flat, sharp).mean() > 5
    assert sharp == stylizer(PHOTO, night, 1e-3) == stylizer(np.asarray(PHOTO), NIGHT, 1e-3, style_size=48)


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (63, 3), (2, 57)])
def test_any_size_comes_back_to_the_pixel_without_compiling(stylizer, night, size):
    stylizer(PHOTO, night)
    with compilations() as compiled:
        assert stylizer(PHOTO.resize(size), night, 0.37).size == size
    assert not compiled


@needs_inputs
@pytest.mark.parametrize("case", awkward_cases())
def test_awkward_files_serve_as_content_style_and_mask(stylizer, case):
    path = INPUTS / case["file"]
    if path.suffix == ".heic":
        pytest.importorskip("pillow_heif")
    if case["expected"] == "refuse":
        for content, style, mask in ((path, PHOTO, None), (PHOTO, path, None), (PHOTO, PHOTO, path)):
            with pytest.raises(ea.InputError, match=path.name):
                stylizer(content, style, mask=mask, style_size=20)
        return
    image = ea.read_image(path)
    size = max(1, 60 * min(image.size) // max(image.size))
    assert stylizer(path, path, size=size, mask=path, style_size=20).mode == image.mode


@pytest.mark.parametrize(
    "original, size, expected",
    [
        ((3000, 2000), None, (1536, 1024)),
        ((900, 4000), None, (900, 4000)),
        ((30, 20), 100, (150, 100)),
        ((3000, 2000), "full", (3000, 2000)),
    ],
)
def test_content_sizes(original, size, expected):
    assert content_size(original, size) == expected


def test_style_sizes():
    assert painting_size((400, 200), 512) == (1024, 512)
    assert painting_size((600, 12), 512) == (1536, 31)


def test_hidden_colours_do_not_leak(stylizer):
    visible = np.dstack([PHOTO, np.tile(np.clip(np.arange(61) * 12 - 240, 0, 255), (50, 1))]).astype(np.uint8)
    junk = visible.copy()
    junk[:, :21, :3] = np.random.default_rng(0).integers(256, size=(50, 21, 3))
    for options in ({}, {"strength": 0.5}, {"size": 40}):
        assert stylizer(visible, visible, style_size=50, **options) == stylizer(junk, junk, style_size=50, **options)
    assert (np.asarray(stylizer(junk, junk, style_size=50))[..., 3] == junk[..., 3]).all()


def test_a_grey_drawing_gives_a_grey_picture_and_a_flat_one_a_flat(stylizer):
    assert np.ptp(np.asarray(stylizer(PHOTO, PHOTO.convert("L"), style_size=48)), axis=-1).max() <= 2
    assert difference(stylizer(PHOTO, Image.new("RGB", (9, 9), (9, 99, 199)), style_size=48), (9, 99, 199)).max() <= 2


def test_an_unconverged_solve_warns(stylizer, night):
    """At the smallest eps, float32 cannot reach the tolerance."""
    with pytest.warns(ea.ConvergenceWarning, match="eps 1e-06 did not converge"):
        stylizer(PHOTO, night, 1e-6)


@pytest.mark.parametrize("part", ["encoder", "decoder"])
def test_a_result_that_is_not_finite_is_an_error(tiny_mirrored, part):
    overflowing = jax.tree.map(lambda x: 1e20 * np.asarray(x), tiny_mirrored.params[part])
    model = tiny_mirrored.replace(params=tiny_mirrored.params | {part: overflowing})
    with pytest.raises(ea.InputError, match="not finite"):
        ea.Stylizer(model)(PHOTO, NIGHT, style_size=48)


def test_only_suited_methods_are_offered(shipped, night):
    adain = ea.Stylizer(shipped, method="adain")
    assert adain(PHOTO, night, 1e-4) == adain(PHOTO, night, 1)
    with pytest.raises(ea.InputError, match="not trained for it; it offers epsam, adain"):
        ea.Stylizer(shipped, method="dfr")


def test_a_style_belongs_to_its_model(tiny_multilevel, night):
    with pytest.raises(ea.InputError, match="another model"):
        ea.Stylizer(tiny_multilevel)(PHOTO, night)
