import sys

import numpy as np
import pytest
from PIL import ExifTags, Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.reading import as_image, peek_size
from epsam_jax.media.writing import write_image
from tests.support import INPUTS, awkward_cases, crop, difference, needs_inputs

PHOTO = crop(examples.CONTENT, 40, 24)


def premultiplied(image):
    return image.convert("RGBA").convert("RGBa")


@needs_inputs
@pytest.mark.parametrize("case", awkward_cases())
def test_awkward_files(case):
    if case["expected"] == "refuse":
        with pytest.raises(ea.InputError, match=case["file"]):
            ea.read_image(INPUTS / case["file"])
        return
    if case["file"].endswith(".heic"):
        pytest.importorskip("pillow_heif")
    image, expected = ea.read_image(INPUTS / case["file"]), Image.open(INPUTS / case["expected"])
    assert image.size == expected.size and image.mode in ("RGB", "RGBA")
    channels = len(image.mode)
    assert difference(premultiplied(image), premultiplied(expected)).mean() * 4 / channels <= float(
        case["max_mean_abs_error"]
    )


def test_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    PHOTO.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    assert not difference(as_image(ea.read_image(tmp_path / "turned.png")), PHOTO).any()


def test_sixteen_bit_grey_is_scaled(tmp_path):
    grey = np.asarray(PHOTO.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert not difference(ea.read_image(tmp_path / "deep.png"), grey[..., None]).any()


def test_a_damaged_profile_is_ignored(tmp_path):
    PHOTO.save(tmp_path / "tagged.png", icc_profile=b"junk")
    assert not difference(ea.read_image(tmp_path / "tagged.png"), PHOTO).any()


def test_heic_without_its_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "phone.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
    Image.init()  # Or the formats that load later would register in the stand-in, and be lost with it.
    monkeypatch.setattr(Image, "ID", [name for name in Image.ID if name != "HEIF"])
    with pytest.raises(ea.InputError, match="'heic' extra"):
        ea.read_image(tmp_path / "phone.heic")


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "huge.ppm").write_bytes(b"P6 11000 11000 255\n")
    with pytest.raises(ea.InputError, match="120 megapixels"):
        ea.read_image(tmp_path / "huge.ppm")


def test_arrays_of_any_usual_type():
    pixels = np.asarray(PHOTO)
    for array in (pixels, pixels / 255, pixels.astype(np.uint16) * 257, pixels.astype(int)):
        assert not difference(as_image(array), PHOTO).any()
    for array in (pixels.astype(float), pixels * np.nan, pixels.transpose(2, 0, 1), np.zeros((0, 4))):
        with pytest.raises(ea.InputError, match="image array"):
            as_image(array)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(self, path, **_):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    (tmp_path / "result.png").write_bytes(b"old")
    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    with pytest.raises(ea.InputError, match="No space left"):
        write_image(PHOTO, tmp_path / "result.png")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_the_header_tells_the_upright_size_or_nothing(tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (5, 3)).save(path := tmp_path / "turned.jpg", exif=exif)
    assert peek_size(path) == ea.read_image(path).size == (3, 5)
    Image.new("RGB", (5, 3)).save(path)
    assert peek_size(path) == (5, 3) and peek_size(tmp_path / "missing.jpg") is None
