import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from tests.support import crop, difference

PHOTO = crop(examples.CONTENT, 64, 56)
LEFT = np.tile(np.arange(64) < 32, (56, 1))


def test_strength(stylizer, night):
    full, half, none = (stylizer(PHOTO, night, strength=strength) for strength in (1, 0.5, 0))
    assert not difference(none, PHOTO).any()
    assert difference(half, (np.asarray(full, float) + PHOTO) / 2).max() <= 1 < difference(full, PHOTO).mean()


def test_a_blend_moves_from_one_style_to_the_other(stylizer, night, road):
    results = [stylizer(PHOTO, [night, road], blend=[3 - k, k]) for k in range(4)]
    assert results[0] == stylizer(PHOTO, night) and results[3] == stylizer(PHOTO, road)
    assert (np.diff([np.asarray(result)[..., 0].mean() for result in results]) > 10).all()


def test_a_mask_leaves_the_rest_untouched(stylizer, night):
    change = difference(stylizer(PHOTO, night, mask=LEFT), PHOTO)
    assert not change[~LEFT].any() and change[LEFT].mean() > 20
    assert not difference(stylizer(PHOTO, night, mask=np.zeros((3, 3))), PHOTO).any()


def test_a_black_shape_on_a_transparent_ground_is_a_mask(stylizer, night):
    shape = np.dstack([np.zeros((56, 64, 3)), LEFT])
    assert stylizer(PHOTO, night, mask=shape) == stylizer(PHOTO, night, mask=LEFT)


def test_one_mask_per_style(stylizer, night, road):
    both = np.asarray(stylizer(PHOTO, [night, road], mask=[LEFT, ~LEFT]))
    for style, mask in ((night, LEFT), (road, ~LEFT)):
        assert not difference(both, stylizer(PHOTO, style, mask=mask))[mask].any()


def test_preserve_color_changes_only_lightness(stylizer, night, road):
    for photo in (PHOTO, PHOTO.convert("L").convert("RGB")):
        result = stylizer(photo, [night, road], strength=0.8, blend=[1, 2], mask=LEFT, preserve_color=True)
        change = np.asarray(result, float) - photo
        assert np.ptp(change, axis=-1).max() <= 1 and np.abs(change[LEFT]).mean() > 5


@pytest.mark.parametrize(
    "options, message",
    [
        ({"strength": 1.5}, "strength"),
        ({"strength": float("nan")}, "strength"),
        ({"blend": [1, 2]}, "one weight per style"),
        ({"blend": [0]}, "not all 0"),
        ({"blend": [float("nan")]}, "finite"),
        ({"mask": [LEFT, LEFT]}, "one per style"),
        ({"size": 0}, "size"),
        ({"size": 50_000}, "limit"),
        ({"eps": 0}, "eps"),
    ],
)
def test_bad_controls_are_refused(stylizer, night, options, message):
    with pytest.raises(ea.InputError, match=message):
        stylizer(PHOTO, night, **options)


def test_an_invisible_style_is_refused(stylizer):
    with pytest.raises(ea.InputError, match="entirely transparent"):
        stylizer(PHOTO, Image.new("RGBA", (9, 9)))
    speck = Image.new("RGBA", (400, 400))
    speck.putpixel((200, 200), (255, 0, 0, 9))
    with pytest.raises(ea.InputError, match="entirely transparent at 48 x 48"):
        stylizer(PHOTO, speck, style_size=48)
