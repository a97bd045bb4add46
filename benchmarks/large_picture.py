"""Time and peak memory of the whole `stylize.py --size full` process on large photographs.

python benchmarks/large_picture.py [--megapixels 12 48] [--keep FOLDER] [options of stylize.py]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import inputs
from memory import peak_gigabytes

_STYLIZE = Path(__file__).parent.parent / "stylize.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megapixels", type=float, nargs="+", default=[12, 48])
    parser.add_argument("--keep", type=Path, help="keep the pictures in this folder")
    options, passed_on = parser.parse_known_args()
    print("| Megapixels | Seconds | Peak GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for megapixels in options.megapixels:
            width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
            inputs.photo(width, width * 3 // 4).save(photo := folder / f"{megapixels:g}.jpg", quality=92)
            command = [sys.executable, _STYLIZE, "--content", photo, "--size=full", "--output", folder, *passed_on]
            start = time.perf_counter()
            gigabytes = peak_gigabytes(command)
            print(f"| {megapixels:g} | {time.perf_counter() - start:.0f} | {gigabytes:.2f} |", flush=True)


if __name__ == "__main__":
    main()
