"""Videos as phones, editors and recorders save them."""

import struct
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax.media.video import map_video, result_suffix
from tests.media.colours import COLOUR, SPACES, signal_in
from tests.support import difference

av = pytest.importorskip("av")
MILLISECOND = Fraction(1, 1000)
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)


def greys(count):
    return [av.VideoFrame.from_image(Image.new("RGB", (32, 16), (40 + 4 * index,) * 3)) for index in range(count)]


def write(path, frames, codec="libx264", pix_fmt="yuv420p", times=None, sounds=(), options=None, **tags):
    """Ten frames a second unless `times` are given. A sound is (codec, language, whether a time is repeated)."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, rate=10, options=options or {})
        settings = {"width": frames[0].width, "height": frames[0].height, "pix_fmt": pix_fmt, **tags}
        for name, value in settings.items():
            setattr(video.codec_context, name, value)
        tracks = [container.add_stream(sound[0], rate=48000, layout="stereo") for sound in sounds]
        for track, (_, language, _) in zip(tracks, sounds, strict=True):
            track.metadata["language"] = language
        packets = []
        for index, frame in enumerate(frames):
            frame.pts, frame.time_base = index, Fraction(1, 10)
            packets += video.encode(frame)
        packets += video.encode(None)
        for packet, time in zip(packets, times or (), strict=False):
            packet.time_base, packet.pts, packet.dts, packet.duration = MILLISECOND, time, time, 100
        for track, (*_, repeats) in zip(tracks, sounds, strict=True):
            silence = av.AudioFrame.from_ndarray(np.zeros((2, 4800 * len(frames)), "f"), "fltp", "stereo")
            silence.sample_rate, silence.pts = 48000, 0
            sound = [*track.encode(silence), *track.encode(None)]
            if repeats:
                sound[5].pts = sound[5].dts = sound[4].pts
            packets += sound
        container.mux(packets)
    return path


def flat_yuv(signal, weights, size=(32, 16), bits=10, is_full=False):
    red, _, blue = signal
    luma = np.dot(signal, (weights[0], 1 - sum(weights), weights[1]))
    chroma = np.array([(blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0])])
    levels = (255 * luma, *(128 + 255 * chroma)) if is_full else (16 + 219 * luma, *(128 + 224 * chroma))
    frame = av.VideoFrame(*size, "yuv420p10le" if bits == 10 else "yuv420p")
    for plane, level in zip(frame.planes, levels, strict=True):
        np.frombuffer(plane, "<u2" if bits == 10 else np.uint8)[:] = round(level * 2 ** (bits - 8))
    return frame


def copied(source, suffix=".mp4"):
    """Return the pictures that were read, and the file that they were written to."""
    seen, result = [], source.with_name(f"out{suffix}")
    map_video(source, result, lambda pictures: seen.extend(pictures) or seen)
    return seen, result


def times_of(path):
    with av.open(str(path)) as container:
        return [round(frame.time * 1000) for frame in container.decode(video=0)]


def never(picture):
    pytest.fail("a frame was painted")


@pytest.mark.parametrize("space", SPACES)
def test_hdr_and_wide_gamuts_are_converted(tmp_path, space):
    primaries, transfer, *_ = SPACES[space]
    frame = flat_yuv(signal_in(space, COLOUR), BT2020)
    tags = {"colorspace": 9, "color_primaries": primaries, "color_trc": transfer}
    seen, result = copied(write(tmp_path / "in.mov", [frame], pix_fmt="yuv420p10le", options={"qp": "0"}, **tags))
    assert difference(seen[0], COLOUR).max() <= 2
    with av.open(str(result)) as container:
        written = next(container.decode(video=0))
    assert (written.colorspace, written.color_primaries, written.color_trc) == (1, 1, 1)
    assert difference(written.to_image(), COLOUR).max() <= 5


@pytest.mark.parametrize(
    ("size", "weights", "bits", "tags"),
    [
        ((1280, 16), BT709, 8, {}),
        ((16, 720), BT709, 8, {}),
        ((720, 576), BT601, 8, {}),
        ((1280, 16), BT601, 8, {"colorspace": 6}),
        ((32, 16), BT709, 8, {"colorspace": 1, "color_range": 2}),
        ((32, 16), BT709, 10, {"colorspace": 1, "color_range": 2}),
    ],
)
def test_the_matrix_and_range_are_the_ones_a_player_takes(tmp_path, size, weights, bits, tags):
    frame = flat_yuv(np.array([32, 192, 64]) / 255, weights, size, bits, "color_range" in tags)
    source = write(tmp_path / "in.mp4", [frame], pix_fmt=frame.format.name, options={"qp": "0"}, **tags)
    assert difference(copied(source)[0][0], (32, 192, 64)).max() <= 3


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), Image.Transpose.ROTATE_270),
        ((0, -1, 1, 0), Image.Transpose.ROTATE_90),
        ((-1, 0, 0, -1), Image.Transpose.ROTATE_180),
        ((-1, 0, 0, 1), Image.Transpose.FLIP_LEFT_RIGHT),
    ],
)
def test_rotation_is_applied_to_the_pixels(tmp_path, matrix, turn):
    stored = Image.new("RGB", (32, 16))
    stored.paste("white", (0, 0, 16, 8))
    source = write(tmp_path / "in.mov", [av.VideoFrame.from_image(stored)])
    data = bytearray(source.read_bytes())
    struct.pack_into(">2i4x2i", data, data.index(b"tkhd") + 44, *(entry << 16 for entry in matrix))
    source.write_bytes(data)
    with av.open(str(copied(source)[1])) as container:
        frame = next(container.decode(video=0))
    assert frame.rotation == 0 and difference(frame.to_image(), stored.transpose(turn)).mean() < 2


@pytest.mark.parametrize(("sound", "suffix"), [("libopus", ".webm"), ("libopus", ".mp4"), ("aac", ".mp4")])
def test_repeated_times_lose_no_frame(tmp_path, sound, suffix):
    times = [0, 100, 200, 200, 400, 500]
    source = write(tmp_path / "in.mkv", greys(6), "libvpx", times=times, sounds=[(sound, "eng", True)])
    np.testing.assert_allclose(times_of(copied(source, suffix)[1]), times_of(source), atol=1)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "sound"),
    [
        ("in.mkv", "libx264", "yuv420p", "flac"),
        ("in.avi", "libx264", "yuv420p", "ac3"),
        ("in.avi", "mpeg4", "yuv420p", "mp3"),
        ("in.avi", "mjpeg", "yuvj420p", "pcm_s16le"),
    ],
)
def test_mkv_and_avi_are_read(tmp_path, name, codec, pix_fmt, sound):
    options = {"libx264": {"x264-params": "b-adapt=0:scenecut=0"}, "mpeg4": {"bf": "2"}}.get(codec)
    source = write(tmp_path / name, greys(8), codec, pix_fmt, sounds=[(sound, "eng", False)], options=options)
    seen, result = copied(source, result_suffix(source))
    np.testing.assert_allclose([np.mean(picture) for picture in seen], 40 + 4 * np.arange(8), atol=3)
    assert times_of(result) == list(range(0, 800, 100))
    with av.open(str(result)) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) / 48000 == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".webm"])
def test_every_sound_keeps_its_language(tmp_path, suffix):
    source = write(tmp_path / "in.mkv", greys(2), sounds=[("aac", "jpn", False), ("libopus", "fin", False)])
    with av.open(str(copied(source, suffix)[1])) as container:
        assert [stream.language for stream in container.streams.audio] == ["jpn", "fin"]


def with_long_subtitle(source, seconds):
    (text := source.with_suffix(".srt")).write_text(f"1\n00:00:00,000 --> 00:00:{seconds:02},000\nHello\n")
    path = source.with_name("subtitled.mkv")
    with av.open(str(source)) as video, av.open(str(text)) as words, av.open(str(path), "w") as container:
        tracks = [(part, container.add_stream_from_template(part.streams[0])) for part in (words, video)]
        for part, track in tracks:
            for packet in (packet for packet in part.demux() if packet.size):
                packet.stream = track
                container.mux(packet)
    return path


def test_a_subtitle_may_outlast_the_frames(tmp_path):
    assert len(copied(with_long_subtitle(write(tmp_path / "in.mkv", greys(9)), 4))[0]) == 9


@pytest.mark.parametrize("name", ["in.avi", "in.mkv", "subtitled.mkv"])
def test_a_cut_video_is_refused_before_the_work(tmp_path, name):
    noise = np.random.default_rng(0).integers(256, size=(40, 32, 32, 3), dtype=np.uint8)
    source = write(tmp_path / f"in{name[-4:]}", [av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in noise])
    source = source if source.name == name else with_long_subtitle(source, 9)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(ea.InputError, match="cut short"):
        map_video(source, tmp_path / "out.mp4", never)


def fading(alpha):
    """An opaque frame, then one whose right half has this alpha."""
    pixels = np.full((2, 16, 32, 4), (*COLOUR, 255), np.uint8)
    pixels[1, :, 16:, 3] = alpha
    return pixels, [av.VideoFrame.from_ndarray(frame, "rgba") for frame in pixels]


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [("in.mov", "prores_ks", "yuva444p10le"), ("in.mov", "qtrle", "argb"), ("in.webm", "libvpx-vp9", "yuva420p")],
)
def test_transparency_is_kept_or_refused(tmp_path, name, codec, pix_fmt):
    pixels, frames = fading(0)
    source = write(tmp_path / name, frames, codec, pix_fmt)
    for suffix in (".mov", ".webm"):
        again = copied(copied(source, suffix)[1].rename(tmp_path / f"again{suffix}"), suffix)[0]
        assert difference(again, pixels).mean() < 2 and np.max(np.asarray(again[1])[:, 20:, 3]) == 0
    with pytest.raises(ea.InputError, match="MP4 cannot keep its transparency"):
        map_video(source, tmp_path / "out.mp4", never)
    assert len(times_of(copied(write(source, fading(255)[1], codec, pix_fmt))[1])) == 2


def test_a_colon_in_a_folders_name_is_no_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = (tmp_path / "at10:30" / "out.mp4").relative_to(tmp_path)
    map_video(write(tmp_path / "in.mp4", greys(2)), result, iter)
    assert len(times_of(result.absolute())) == 2
