"""Time `stylize --pairing random` on a data set, from files to files: pictures a second, and the start-up.

python benchmarks/data_set.py [--microast CLONE] [--models NAME ...] [--photos N] [--files N]
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import inputs

from epsam_jax import read_image, write_image

STYLIZE = Path(__file__).resolve().parent.parent / "stylize.py"
SIDE, PHOTOS_PER_PAINTING, FOLDER_FILES = 224, 20, 1000


def make_data(root: Path, photos: int, paintings: int) -> None:
    pictures = {f"{n // FOLDER_FILES}/{n}.jpg": root / f"{n % 3}.jpg" for n in range(photos)}
    copies = {root / "photos" / name: source for name, source in pictures.items()}
    copies |= {root / f"paintings/{n}.jpg": root / "painting.jpg" for n in range(paintings)}
    root.mkdir()
    inputs.painting(512).save(root / "painting.jpg", quality=95)
    for n in range(3):
        inputs.photo(SIDE, SIDE, n).save(root / f"{n}.jpg", quality=95)
    for path, source in copies.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        os.link(source, path)


def result_times(root: Path, model: str, count: int | None = None) -> list[float]:
    """Return the seconds from the command's start to each result, stopping it after `count`."""
    options = "--content=photos --style=paintings --output=results --pairing=random --format=jpg".split()
    start, command = time.perf_counter(), [sys.executable, "-u", str(STYLIZE), *options, f"--model={model}"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        results = (line for line in process.stdout or () if line.endswith(".jpg\n"))
        times = [time.perf_counter() - start for _ in itertools.islice(results, count)]
        process.terminate()
    if len(times) != (count or len(list(root.glob("photos/*/*")))):
        sys.exit(f"failed: {command!r}")
    shutil.rmtree(root / "results")
    return times


def microast_times(root: Path, clone: Path) -> Iterator[float]:
    """The same work: each painting is encoded once, and threads read and write."""
    from microast import painter

    photos, paintings = sorted(root.glob("photos/*/*")), sorted(root.glob("paintings/*"))
    with ThreadPoolExecutor(2) as pool:
        for index, painting in enumerate(paintings):
            own, paint = photos[index :: len(paintings)], painter(clone, read_image(painting))
            for path, photo in zip(own, pool.map(read_image, own), strict=True):
                pool.submit(write_image, paint(photo), root / "peer" / path.name)
                yield time.perf_counter()


def rate(times: list[float]) -> float:
    """The first tenth is left out, and with it the start-up and the compiling."""
    steady = times[len(times) // 10 :]
    return (len(steady) - 1) / (steady[-1] - steady[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--microast", type=Path, help="a clone of github.com/EndyWon/MicroAST")
    parser.add_argument("--models", nargs="+", default=["fast", "default"])
    parser.add_argument("--photos", type=int, default=400, help="for the rate")
    parser.add_argument("--files", type=int, default=100_000, help="for the start-up")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for count in {1, options.photos, options.files}:
            make_data(Path(scratch, str(count)), count, -(-count // PHOTOS_PER_PAINTING))
        data = Path(scratch, str(options.photos))
        print(f"| Model | Pictures a second at {SIDE} x {SIDE} |\n|---|---|")
        for model in options.models:
            print(f"| {model} | {rate(result_times(data, model)):.3g} |", flush=True)
        if options.microast:
            print(f"| MicroAST | {rate(list(microast_times(data, options.microast))):.3g} |", flush=True)
        print(f"\n| Photographs | Seconds to the first result of {options.models[0]} |\n|---|---|")
        for count in (1, options.files):
            print(f"| {count:,} | {result_times(Path(scratch, str(count)), options.models[0], 1)[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
