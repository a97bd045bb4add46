"""Steadiness, sharpness, speed and memory of painted video, beside MicroAST frame by frame.

python benchmarks/video.py [--microast CLONE] [--footage VIDEO ...] [--model NAME] [--only REGEX]
"""

import argparse
import collections
import itertools
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import clips
import numpy as np
from memory import peak_gigabytes
from PIL import Image
from steadiness import Frames, lag, sharpness, warp_errors

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.media.clip import Clip, Frame
from epsam_jax.media.video import FrameFunction, map_video
from epsam_jax.media.video_writing import write_video
from epsam_jax.stylizer.motion.keyframes import LOOK_AHEAD

SIZE, HD, FRAMES = (640, 360), (1920, 1080), 2 * LOOK_AHEAD + 1
PAINTING = examples.PAINTINGS / "starry_night.jpg"
_MEASURED_FRAMES, _STILLS = 150, 4  # Of a longer clip the last ones are measured.

MOVES: dict[str, Callable[[], Iterator[np.ndarray]]] = {
    "pan": partial(clips.camera_move, "coffee", SIZE, FRAMES, pan=0.005),
    "zoom": partial(clips.camera_move, "astronaut", SIZE, FRAMES, zoom=0.005),
    "roll": partial(clips.camera_move, "rocket", SIZE, FRAMES, roll=0.3),
    "pan, zoom and roll": partial(clips.camera_move, "coffee", SIZE, FRAMES, 0.005, 0.005, 0.3),
    "long zoom": partial(clips.endless_zoom, "coffee", SIZE, 8 * LOOK_AHEAD + 1, 0.01),
    "pan in HD": partial(clips.camera_move, "coffee", HD, LOOK_AHEAD + 1, pan=0.005),
}


def write(path: Path, frames: Iterable[np.ndarray]) -> Path:
    period = Fraction(1, 25)
    parts = (Frame(Image.fromarray(x), Fraction(1), index * period, period) for index, x in enumerate(frames))
    write_video(av, Clip(parts, 0, False, 1 / period, 25), path, path.suffix)
    return path


def read(path: Path) -> Iterator[np.ndarray]:
    with av.open(str(path)) as video:
        yield from (frame.to_ndarray(format="rgb24") for frame in video.decode(video=0))


def last(frames: Iterable[np.ndarray]) -> Frames:
    return list(collections.deque(frames, _MEASURED_FRAMES))


def painted(source: Path, result: Path, function: FrameFunction) -> tuple[list[Frames], float, float]:
    """Return the frames before and after encoding, the frames per second, and the processor's seconds for each."""
    pictures: list[Image.Image] = []

    def keeping(frames: Iterator[Image.Image]) -> Iterator[Image.Image]:
        for picture in function(frames):
            pictures.append(picture)
            yield picture

    wall, processor = time.perf_counter(), time.process_time()
    map_video(source, result, keeping)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    return [last(map(np.asarray, pictures)), last(read(result))], len(pictures) / wall, processor / len(pictures)


class Benchmark:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self._options, self._folder, self._stylizer = options, folder, ea.Stylizer(options.model)
        self._style = self._stylizer.prepare_style(PAINTING)
        self._painters: dict[str, FrameFunction] = {
            options.model: partial(self._stylizer.frames, style=self._style, size="full")
        }
        if options.microast:
            import microast

            self._painters["MicroAST"] = partial(map, microast.painter(options.microast, ea.read_image(PAINTING)))

    def _still(self, frame: np.ndarray) -> np.ndarray:
        return np.asarray(self._stylizer(frame, self._style, size="full"))

    def _wanted(self, name: str) -> bool:
        return bool(re.search(self._options.only, name))

    def _motion_rows(self, name: str, path: Path) -> None:
        source, runs = last(read(path)), []
        for function in self._painters.values():
            list(function(iter([Image.fromarray(source[0])])))  # It compiles.
            runs.append(painted(path, self._folder / "result.mp4", function))
        errors = warp_errors(source, [frames for both, _, _ in runs for frames in both]).reshape(len(runs), 2, -1)
        # Evenly spread, and out of step with the key frames.
        samples = [round((index + 0.4) * len(source) / _STILLS) for index in range(_STILLS)]
        sharp = sharpness([runs[0][0][0][i] for i in samples]) / sharpness([self._still(source[i]) for i in samples])
        clip = f"{name}, {source[0].shape[1]} x {source[0].shape[0]}"
        for painter, (raw, encoded), (_, rate, seconds) in zip(self._painters, errors, runs, strict=True):
            warp = f"{raw.mean():.2f} | {encoded.mean():.2f} | {encoded.max() / encoded.mean():.2f}"
            share = "" if painter == "MicroAST" else f"{sharp:.0%}"
            print(f"| {clip} | {painter} | {warp} | {share} | {rate:.1f} | {seconds:.3f} |", flush=True)

    def motion(self) -> None:
        print("| Clip | Painter | Warp | In H.264 | Worst over mean | Sharpness | Frames a second | CPU seconds each |")
        print("|---" * 8 + "|")
        for name in filter(self._wanted, MOVES):
            self._motion_rows(name, write(self._folder / "source.mp4", MOVES[name]()))
        for path in self._options.footage:
            if self._wanted(path.name):
                self._motion_rows(path.name, path)

    def _lag_row(self, name: str, frames: Frames, expected: Iterable[np.ndarray]) -> None:
        if self._wanted(name):
            results = list(map(np.asarray, self._stylizer.frames(frames, self._style)))
            steps = zip(results[1:], itertools.pairwise(expected), itertools.pairwise(frames), strict=True)
            lags = [lag(x, new, old, (a != b).any(-1)) for x, (old, new), (a, b) in steps if (a != b).any()]
            print(f"| {name} | {max(lags):.2f} |", flush=True)

    def changes(self) -> None:
        print("\n| Change | Lag of the worst frame |\n|---|---|")
        for name, frames in clips.sudden_changes(SIZE).items():
            self._lag_row(name, frames, map(self._still, frames))
        scene = next(clips.camera_move("coffee", SIZE, 1))
        lit_stills = clips.changes_of_light(self._still(scene))
        for name, frames in clips.changes_of_light(scene).items():
            self._lag_row(name, frames, lit_stills[name])

    def stillness(self) -> None:
        if self._wanted("still"):
            frames = clips.with_noise(clips.camera_move("coffee", SIZE, LOOK_AHEAD + 8))
            results = np.stack(list(map(np.asarray, self._stylizer.frames(frames, self._style))))
            print(f"\nA still scene with sensor noise changes by at most {np.ptp(results, 0).max()} levels.")

    def memory(self) -> None:
        for count in (FRAMES, 4 * FRAMES) if self._wanted("memory") else ():
            source = write(self._folder / "source.mp4", clips.camera_move("coffee", SIZE, count, pan=0.005))
            command = [sys.executable, Path(__file__).parents[1] / "stylize.py", "--model", self._options.model]
            command += ["--content", source, "--style", PAINTING, "--output", self._folder / "result.mp4"]
            print(f"The command's peak memory for {count} frames is {peak_gigabytes(command):.2f} GB.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--microast", type=Path, help="a clone of github.com/EndyWon/MicroAST")
    parser.add_argument("--footage", type=Path, nargs="+", default=[], help="real videos, upright and with even sides")
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", default="", help="a regular expression for the rows, such as 'zoom|cut|still|memory'")
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(parser.parse_args(), Path(folder))
        benchmark.motion()
        benchmark.changes()
        benchmark.stillness()
        benchmark.memory()


if __name__ == "__main__":
    main()
