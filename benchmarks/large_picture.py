"""Time and peak memory of the whole `stylize.py --size full` process on large photographs.

python benchmarks/large_picture.py [--megapixels 12 48] [--keep FOLDER] [options of stylize.py]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

import epsam_jax as ea
from epsam_jax import examples

_TILE = 1000


def large_photo(megapixels: float) -> Image.Image:
    """A 4:3 mosaic of the example photographs. One enlarged photograph would be unrealistically smooth."""
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    photo = Image.new("RGB", (width, width * 3 // 4))
    tiles = [ImageOps.fit(ea.read_image(path), (_TILE, _TILE)) for path in sorted(examples.PHOTOS.iterdir())]
    corners = [(left, top) for top in range(0, photo.height, _TILE) for left in range(0, width, _TILE)]
    for index, corner in enumerate(corners):
        photo.paste(tiles[index % len(tiles)].rotate(90 * (index // len(tiles))), corner)
    return photo


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megapixels", type=float, nargs="+", default=[12, 48])
    parser.add_argument("--keep", type=Path, help="keep the pictures in this folder")
    options, passed_on = parser.parse_known_args()
    print("| Megapixels | Seconds | Peak GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for megapixels in options.megapixels:
            large_photo(megapixels).save(photo := folder / f"{megapixels:g}.jpg", quality=92)
            command = [
                Path(__file__).parent.parent / "stylize.py",
                "--content",
                photo,
                "--size=full",
                "--output",
                folder,
            ]
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *map(str, command), *passed_on], stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("stylize.py failed")
            # Linux reports KiB.
            print(
                f"| {megapixels:g} | {time.perf_counter() - start:.0f} | {usage.ru_maxrss * 1024 / 1e9:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
