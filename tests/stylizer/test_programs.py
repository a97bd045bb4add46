"""What spares a batch its compiling."""

import math

import numpy as np
import pytest

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.stylizer import shapes
from tests.support import NIGHT, compilations, crop, difference


@pytest.mark.parametrize("seed", range(5))
def test_shared_shapes_hold_every_picture_at_less_than_the_cost_of_compiling(seed):
    grids, compile_cells = np.random.default_rng(seed).integers(20, 220, (100, 2)).tolist(), 16_000
    shared, whole = shapes.shared_shapes(grids, compile_cells), list(filter(shapes.is_whole, grids))
    own, chosen = ([shapes.padded_shape(cells, choices) for cells in whole] for choices in ((), shared))
    assert set(chosen) <= set(shared) and max(map(math.prod, shared)) <= shapes.MAX_WHOLE_CELLS
    assert (np.array(chosen) >= whole).all() and len(shared) < len(set(own)) / 3

    def cost(padded):
        return sum(map(math.prod, padded)) + compile_cells * len(set(padded))

    assert cost(chosen) < cost(own)


def test_an_announced_batch_compiles_once_and_paints_as_ever(fast):
    photos = [crop(examples.CONTENT, *size) for size in ((150, 70), (70, 130), (60, 44))]
    stylizer = ea.Stylizer(fast)
    style = stylizer.prepare_style(NIGHT, 48)
    alone = stylizer(photos[-1], style)
    stylizer.expect(photo.size for photo in photos)
    stylizer(photos[0], style)
    with compilations() as compiled:
        results = [stylizer(photo, style) for photo in photos]
    assert not compiled and [result.size for result in results] == [photo.size for photo in photos]
    assert difference(results[-1], alone).max() <= 1
