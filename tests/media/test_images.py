import io
import struct
import sys

import numpy as np
import pytest
from PIL import EpsImagePlugin, ExifTags, Image, ImageCms, ImageOps

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.layout import print_size
from epsam_jax.media.reading import as_image, decode_image, has_more_frames, peek_size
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


def tiff(tags, data=b""):
    """A little-endian TIFF of one directory. A tag is a number, or its (type, count, four bytes)."""
    entries = {
        tag: value if isinstance(value, tuple) else (4, 1, struct.pack("<I", value)) for tag, value in tags.items()
    }
    directory = b"".join(struct.pack("<HHI4s", tag, *entry) for tag, entry in sorted(entries.items()))
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + directory + bytes(4)


def tiff_picture(data, bits, channels=1, more=None):
    layout = {256: PHOTO.width, 257: PHOTO.height, 258: bits, 262: 1 if channels == 1 else 2, 277: channels}
    return tiff(layout | {259: 1, 273: 8, 278: PHOTO.height, 279: len(data)} | (more or {}), data)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, orientation, suffix):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    PHOTO.save(path := tmp_path / f"turned{suffix}", exif=exif)
    upright = PHOTO.copy()
    upright.info["exif"] = exif.tobytes()
    assert not difference(as_image(ea.read_image(path)), ImageOps.exif_transpose(upright)).any()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize(
    ("exif", "is_turned"),
    [
        (tiff({274: 6, 282: (2, 3, b"72")}), True),
        (tiff({274: 6, 296: (2, 3, b"in"), 34665: 9999}), True),
        (tiff({274: (2, 3, b"up")}), False),
        (tiff({274: 6})[:12], False),
        (b"not a directory", False),
    ],
    ids=["resolution as text", "pointer past the end", "orientation as text", "cut", "garbled"],
)
@pytest.mark.filterwarnings("error")
def test_odd_exif_costs_nothing(tmp_path, exif, is_turned, suffix):
    PHOTO.save(tmp_path / f"clean{suffix}")
    PHOTO.save(tmp_path / f"odd{suffix}", exif=b"Exif\0\0" + exif)
    expected = ea.read_image(tmp_path / f"clean{suffix}").rotate(-90 * is_turned, expand=True)
    assert not difference(ea.read_image(tmp_path / f"odd{suffix}"), expected).any()


@pytest.mark.parametrize("name", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "QOI", "ICO", "DDS"])
def test_damage_anywhere_gives_a_picture_or_one_line(name):
    (exif := Image.Exif()).update({274: 6, 282: 300, 283: 300, 296: 2})
    PHOTO.save(file := io.BytesIO(), name, exif=exif)
    rng, refused = np.random.default_rng(0), 0
    for trial in range(60):
        data = np.frombuffer(file.getvalue(), np.uint8).copy()
        data[rng.integers(200, size=2)] = rng.integers(4, size=2)
        try:
            assert decode_image(data[: None if trial % 4 else len(data) // 2].tobytes(), "x").mode in ("RGB", "RGBA")
        except ea.InputError as error:
            refused += 1
            assert str(error).startswith("cannot read x: ") and "\n" not in str(error)
    assert refused


def test_a_callers_damaged_picture_is_an_input_error():
    PHOTO.save(file := io.BytesIO(), "PNG")
    with pytest.raises(ea.InputError, match="truncated"):
        as_image(Image.open(io.BytesIO(file.getvalue()[:500])))


def test_deep_grey_is_scaled(tmp_path):
    grey = PHOTO.convert("L")
    share = np.asarray(grey) / 255
    twelve_bits = np.packbits(np.round(share * 4095).astype(int)[..., None] >> np.arange(11, -1, -1) & 1)
    files = {
        "12.tif": tiff_picture(twelve_bits.tobytes(), 12),
        "signed.tif": tiff_picture((share * 32767).astype("<i2").tobytes(), 16, more={339: 2}),
        "inverse.tif": tiff_picture(((1 - share) * 65535).astype("<u2").tobytes(), 16, more={262: 0}),
        "32.tif": tiff_picture((share * (2**32 - 1)).astype("<u4").tobytes(), 32),
        "signed 32.tif": tiff_picture((share * (2**31 - 1)).astype("<i4").tobytes(), 32, more={339: 2}),
        "10.pgm": b"P5 40 24 1023 " + np.round(share * 1023).astype(">u2").tobytes(),
    }
    for name, data in files.items():
        assert not difference(decode_image(data, name), grey.convert("RGB")).any(), name
    arrays = (share * 65535).astype(np.uint16), (share * 65535).astype(np.int32), share.astype(np.float32)
    for image in (grey.convert("I"), grey.convert("F"), *map(Image.fromarray, arrays)):
        image.save(path := tmp_path / ("deep.png" if image.mode == "I;16" else "deep.tif"))
        for source in (image, path):
            assert not difference(as_image(source), grey.convert("RGB")).any(), source
    with pytest.raises(ea.InputError, match="no usual scale"):
        as_image(Image.fromarray((share * 4095).astype(np.int32)))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (tiff_picture(PHOTO.tobytes(), 8, 3, {50706: (1, 4, b"\1\4\0\0")}), "camera raw"),
        (tiff_picture(PHOTO.tobytes(), 8, 3, {254: 1, 330: 8}), "camera raw"),
        (b"II*\0\x10\0\0\0CR\2\0" + bytes(20), "camera raw"),
        (b"\0\0\0\x18ftypcrx " + bytes(20), "camera raw"),
        (tiff_picture(bytes(40 * 24 * 12), 32, 3, {339: 3}), "kind of TIFF"),
        (tiff_picture(bytes(40 * 36 * 3), 12, 3), "kind of TIFF"),
        (b"<html>", "not an image"),
        (b"", "empty"),
    ],
    ids=["DNG", "NEF", "CR2", "CR3", "float RGB", "12-bit RGB", "page", "empty"],
)
def test_a_refusal_gives_the_true_reason(data, reason):
    with pytest.raises(ea.InputError, match=reason):
        decode_image(data, "x")


def test_postscript_starts_no_interpreter(tmp_path, monkeypatch):
    monkeypatch.setattr(EpsImagePlugin, "Ghostscript", lambda *_: pytest.fail("Ghostscript was started"))
    PHOTO.save(tmp_path / "page.jpg", "EPS")
    with pytest.raises(ea.InputError, match="not an image in a supported format"):
        ea.read_image(tmp_path / "page.jpg")


def test_rarer_formats_are_read(tmp_path):
    planes = np.asarray(PHOTO).transpose(2, 0, 1).tobytes()
    (tmp_path / "a.psd").write_bytes(struct.pack(">4sH6xHIIHH14x", b"8BPS", 1, 3, 24, 40, 8, 3) + planes)
    for suffix in (".tga", ".ppm", ".jp2", ".pcx", ".qoi", ".sgi"):
        PHOTO.save(tmp_path / f"a{suffix}")
    for path in tmp_path.iterdir():
        assert not difference(ea.read_image(path), PHOTO).any(), path


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".avif", ".tif", ".bmp"])
def test_a_result_states_its_print_size_and_colours(tmp_path, suffix):
    write_image(PHOTO, path := tmp_path / f"print{suffix}", inches=(0.2, 0.06))
    assert print_size(ea.read_image(path)) == pytest.approx((0.2, 0.06), rel=1e-3)
    if suffix != ".bmp":
        assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(Image.open(path).info["icc_profile"]))
        write_image(PHOTO, path)
        assert print_size(ea.read_image(path)) is None
    if suffix in (".png", ".tif", ".bmp"):
        assert not difference(ea.read_image(path), PHOTO).any()


def test_the_command_keeps_the_print_size_of_a_turned_and_reduced_picture(command, tmp_path):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    PHOTO.save(tmp_path / "scan.jpg", dpi=(400, 200), exif=exif)
    settings = "--model fast --style-size 48 --strength 0 --size 12".split()
    code, output, _ = command("stylize", "--content", "scan.jpg", "--output", "out.png", *settings)
    assert code == 0 and "first frame" not in output
    assert Image.open("out.png").info["dpi"] == pytest.approx((100, 200), rel=1e-3)


def test_an_animation_painted_as_a_picture_gets_a_notice(command, tmp_path):
    for suffix in (".gif", ".png", ".webp", ".avif", ".tif", ".mpo"):
        PHOTO.save(path := tmp_path / f"two{suffix}", save_all=True, append_images=[ImageOps.invert(PHOTO)])
        assert has_more_frames(path) == (suffix != ".mpo")
    settings = "--model fast --style-size 48 --strength 0".split()
    code, output, _ = command("stylize", "--content", "two.gif", "--output", "one.png", *settings)
    assert code == 0 and "only the first frame of two.gif" in output


def test_a_damaged_profile_is_ignored(tmp_path):
    PHOTO.save(tmp_path / "tagged.png", icc_profile=b"junk")
    assert not difference(ea.read_image(tmp_path / "tagged.png"), PHOTO).any()


def test_heic_without_its_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "phone.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(40))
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
