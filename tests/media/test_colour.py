import struct

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.colour import numbered_space, to_srgb
from epsam_jax.media.reading import as_image
from tests.media.colours import COLOUR, SPACES, TO_P3, grey_press_profile, light, pq, rgb_profile, signal_in
from tests.support import crop, difference

PHOTO = crop(examples.CONTENT, 40, 24)


def picture_of(signal):
    return Image.fromarray(np.round(signal * 255).astype(np.uint8))


def chunks(**bodies):
    info = PngImagePlugin.PngInfo()
    for name, body in bodies.items():
        info.add(name.encode(), body)
    return info


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif"])
def test_an_icc_profile_is_applied(tmp_path, suffix):
    stored = picture_of((light(np.full((16, 16, 3), COLOUR)) @ TO_P3.T) ** (1 / 1.8))
    stored.save(path := tmp_path / f"wide{suffix}", icc_profile=rgb_profile(TO_P3, 1.8), quality=100)
    assert difference(ea.read_image(path), COLOUR).max() <= 3 < difference(stored, COLOUR).min()


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize(
    ("profile", "expected"), [(None, (0, 255, 255)), (grey_press_profile(), 119)], ids=["", "press"]
)
def test_cmyk_is_converted(tmp_path, suffix, profile, expected):
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(path := tmp_path / f"cyan{suffix}", icc_profile=profile)
    assert difference(ea.read_image(path), expected).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".avif", ".heic"])
@pytest.mark.parametrize("space", SPACES)
def test_colours_stated_by_number_are_converted(tmp_path, space, suffix):
    primaries, transfer, *_ = SPACES[space]
    stored, path = picture_of(signal_in(space, np.full((16, 16, 3), COLOUR))), tmp_path / f"phone{suffix}"
    if suffix == ".png":
        stored.save(path, pnginfo=chunks(cICP=bytes([primaries, transfer, 0, 1])))
    elif suffix == ".avif":
        stored.save(path, quality=100)
        before, _, after = path.read_bytes().partition(b"colrnclx")
        path.write_bytes(before + b"colrnclx" + struct.pack(">HH", primaries, transfer) + after[4:])
    else:
        heif = pytest.importorskip("pillow_heif").from_pillow(stored)
        heif.save(path, quality=100, color_primaries=primaries, transfer_characteristics=transfer)
    assert difference(ea.read_image(path), COLOUR).max() <= 6 < difference(stored, COLOUR).max()
    opened = Image.open(path)
    assert as_image(opened) == as_image(opened) == ea.read_image(path)


def test_a_png_ranks_its_colour_chunks_as_the_standard_does(tmp_path):
    linear = picture_of(light(np.full((4, 4, 3), COLOUR)) @ TO_P3.T)
    p3 = struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)
    stated = {"gAMA": struct.pack(">I", 100000), "cHRM": p3}
    for options, expected in [
        ({"pnginfo": chunks(**stated)}, COLOUR),
        ({"pnginfo": chunks(**stated, sRGB=b"\0")}, linear),
        ({"pnginfo": chunks(gAMA=struct.pack(">I", 45455), cHRM=bytes(32))}, linear),
        ({"pnginfo": chunks(cICP=bytes([12, 8, 0, 1])), "icc_profile": rgb_profile(np.eye(3), 2.2)}, COLOUR),
    ]:
        linear.save(tmp_path / "tagged.png", **options)
        assert difference(ea.read_image(tmp_path / "tagged.png"), expected).max() <= 1


def test_colours_that_cannot_be_converted_are_refused(tmp_path):
    PHOTO.save(tmp_path / "log.png", pnginfo=chunks(cICP=bytes([1, 9, 0, 1])))
    with pytest.raises(ea.InputError, match="cannot be converted to sRGB"):
        ea.read_image(tmp_path / "log.png")


def test_highlights_above_white_keep_their_order_and_hue():
    lights = np.array([0.5, 1, 2, 4, 16])[:, None, None] * np.array([[1, 1, 1], [1, 0.5, 0.25]])
    result = to_srgb(np.round(pq(lights) * 65535).astype(np.uint16), numbered_space(1, 16))
    assert result[0, 0, 0] == 188 and (np.diff(result[:, 0, 0].astype(int)) > 0).all()
    np.testing.assert_allclose(light(result[:, 1]) / light(result[:, 1, :1]), [[1, 0.5, 0.25]] * 5, atol=0.01)


@pytest.mark.parametrize("is_narrow", [False, True])
def test_srgb_stays_as_it_is_across_strips(is_narrow):
    pixels = np.random.default_rng(0).integers(256, size=(300, 301, 3))
    stored = np.round((16 + pixels * 219 / 255 if is_narrow else pixels) * 257).astype(np.uint16)
    assert not difference(to_srgb(stored, numbered_space(1, 13, is_narrow)), pixels).any()
