from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.video import map_video
from tests.support import INPUTS, awkward_cases, crop, difference, needs_inputs

av = pytest.importorskip("av")
TIMES = [0, 40, 80, 200, 240, 500]


def write_clip(path, size=(64, 48)):
    """A short clip with uneven frame times and a tone."""
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        video, audio = container.add_stream("libx264", rate=25), container.add_stream("aac", rate=44100, layout="mono")
        video.codec_context.width, video.codec_context.height = size
        video.time_base = video.codec_context.time_base = Fraction(1, 1000)
        for time in TIMES:
            frame = av.VideoFrame.from_image(crop(examples.CONTENT, *size))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(
            0.5 * np.sin(np.arange(22050, dtype="f") * 2 * np.pi / 100)[None], "fltp", "mono"
        )
        tone.sample_rate, tone.pts = 44100, 0
        container.mux([*audio.encode(tone), *video.encode(None), *audio.encode(None)])
    return path


def written_size(size, suffix):
    return tuple(side + (suffix != ".webm" and side % 2) for side in size)


def frames_of(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_image()) for frame in container.decode(video=0)]


def sound_of(path):
    """Return the length in seconds and the strongest frequency."""
    with av.open(str(path)) as container:
        if not container.streams.audio:
            return None
        rate = container.streams.audio[0].codec_context.sample_rate
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    return len(samples) / rate, np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def assert_same_timing_and_sound(source, result):
    np.testing.assert_allclose([t for t, _ in frames_of(result)], [t for t, _ in frames_of(source)], atol=1.1e-3)
    before, after = sound_of(source), sound_of(result)
    assert after == before or (
        after[0] == pytest.approx(before[0], abs=0.06) and after[1] == pytest.approx(before[1], abs=4)
    )


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".webm"])
def test_timing_sound_and_colour_survive(tmp_path, suffix):
    source, result = write_clip(tmp_path / "in.mp4"), tmp_path / f"out{suffix}"
    map_video(source, result, lambda frames: (Image.new("RGB", (33, 21), (200, 40, 90)) for _ in frames))
    assert_same_timing_and_sound(source, result)
    assert difference(frames_of(result)[0][1], (200, 40, 90)).max() <= 3
    with av.open(str(result)) as container:
        frame = next(container.decode(video=0))
    assert (frame.format.name, frame.width, frame.height) == ("yuv420p", *written_size((33, 21), suffix))
    if suffix != ".webm":
        assert result.read_bytes().index(b"moov") < result.read_bytes().index(b"mdat")


@needs_inputs
@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
@pytest.mark.parametrize("case", awkward_cases(video=True))
def test_awkward_videos(case, suffix, tmp_path):
    seen, result = [], tmp_path / f"out{suffix}"
    map_video(INPUTS / case["file"], result, lambda frames: seen.extend(frames) or seen)
    expected = Image.open(INPUTS / case["expected"]).convert("RGB")
    assert difference(seen[0], expected).mean() <= float(case["max_mean_abs_error"])
    assert frames_of(result)[0][1].size == written_size(expected.size, suffix)
    assert_same_timing_and_sound(INPUTS / case["file"], result)


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) * 2 // 3], lambda data: b"<html>", lambda data: b""])
def test_a_damaged_video_writes_nothing(tmp_path, damage):
    source = write_clip(tmp_path / "in.mp4")
    source.write_bytes(damage(source.read_bytes()))
    with pytest.raises(ea.InputError, match=r"in\.mp4"):
        map_video(source, tmp_path / "out.mp4", iter)
    assert list(tmp_path.iterdir()) == [source]


def test_the_command_paints_a_video(command, tmp_path):
    pytest.importorskip("cv2")
    source = write_clip(tmp_path / "in.mp4")
    code, output, _ = command("stylize", "--content", source, "--style-size=48", "--model=fast", "--output=out.webm")
    assert code == 0 and "Wrote out.webm" in output
    assert_same_timing_and_sound(source, "out.webm")
    assert difference(frames_of("out.webm")[0][1], frames_of(source)[0][1]).mean() > 20
    assert "it is an input" in command("stylize", "--content", source, "--output", source)[2]
