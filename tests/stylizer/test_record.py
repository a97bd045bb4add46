"""What a result's file says of how it was made."""

import json
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.layout import print_size
from epsam_jax.stylizer.record import read_record
from tests.support import NIGHT, crop, difference

PHOTO = crop(examples.CONTENT, 64)


@pytest.fixture(scope="module")
def painter(tiny_pyramid):
    return ea.Stylizer(tiny_pyramid)


@pytest.fixture(scope="module")
def result(painter):
    photo, style = painter.prepare_content(PHOTO, np.int64(64)), painter.prepare_style(NIGHT, 32)
    return painter(photo, style, np.float32(0.003), strength=0.9, abstraction=0.8, seed=np.int8(7), blend=np.ones(1))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".avif", ".tif", ".bmp"])
def test_the_settings_in_any_format_give_the_same_picture(painter, result, tmp_path, suffix):
    ea.write_image(result, path := tmp_path / f"result{suffix}", (0.5, 0.5))
    assert painter(PHOTO, NIGHT, **ea.read_settings(path)) == result
    assert read_record(path) == result.record and result.record["version"] == ea.__version__
    assert difference(ea.read_image(path), result).mean() < 8
    assert print_size(ea.read_image(path)) == pytest.approx((0.5, 0.5), 1e-3)


def test_a_record_names_no_file_and_tells_models_apart(tiny_pyramid, tiny_mirrored, tmp_path):
    PHOTO.save(private := tmp_path / "private.png")
    records = []
    for model in (tiny_pyramid, tiny_mirrored):
        ea.save_model(model, tmp_path / "private.safetensors")
        stylizer = ea.Stylizer(tmp_path / "private.safetensors")
        records.append(stylizer(private, private, strength=0, mask=private, style_mask=private, protect=private).record)
    assert "private" not in json.dumps(records) and records[0]["weights"] != records[1]["weights"]
    assert records[0]["inputs"] == {"style": 1, "mask": 1, "style_mask": 1, "protect": 1}


def test_a_record_outlives_an_editor_that_rewrites_it(result, tmp_path):
    packet = (
        f'<?xpacket begin=""?><a xmlns:e="urn:epsam-jax:record:1" e:record={quoteattr(json.dumps(result.record))}/>'
    )
    PHOTO.save(tmp_path / "edited.jpg", xmp=packet.encode())
    assert read_record(tmp_path / "edited.jpg") == result.record


@pytest.mark.parametrize(
    "change, cause",
    [
        (None, "records no settings"),
        ({"weights": 3}, "damaged"),
        ({"settings": {"eps": "small"}}, "damaged: eps must be a number"),
        ({"settings": {"mask": "other.png"}}, "made it with mask; upgrade"),
    ],
)
@pytest.mark.parametrize("suffix", [".png", ".bmp"])
def test_a_missing_or_damaged_record_is_refused(result, tmp_path, change, cause, suffix):
    picture = Image.new("RGB", (4, 4))
    if change:
        picture.record = result.record | change
    ea.write_image(picture, path := tmp_path / f"a{suffix}")
    with pytest.raises(ea.InputError, match=f"a{suffix}.*{cause}"):
        ea.read_settings(path)
