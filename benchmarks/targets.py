"""Time what people wait for, beside a checkout of an earlier release in the same run.

python benchmarks/targets.py --release CHECKOUT [--model NAME] [--only REGEX] [--microast CLONE] [--shrink N]
"""

import argparse
import functools
import os
import platform
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import workloads as work

SQUARE, PHONE, HD, PRINT, POSTER = (512, 512), (1365, 1024), (1920, 1080), (4000, 3000), (8000, 6000)


class Comparison:
    """Each figure is a ratio of times. A workload runs once, in a process of its own, when a row first needs it."""

    def __init__(self, release: Path, model: str, shrink: int) -> None:
        self._release, self._model, self._shrink = release, model, shrink
        self._run = functools.cache(self._measure)

    def _measure(self, checkout: Path, workload: str, size: work.Size, **options: Any) -> dict[str, float]:
        size = size[0] // self._shrink, size[1] // self._shrink
        timings, gigabytes = work.run_alone(workload, size, checkout, **options)
        cells = ", ".join(f"{what}: {seconds:.3g} s" for what, seconds in timings.items())
        label = f"{'now' if checkout == work.ROOT else 'release'}, {workload}, {options.get('name', '')}"
        print(f"{label}, {size[0]} x {size[1]}: {cells}; {gigabytes:.2f} GB", flush=True)
        return timings | {"GB": gigabytes}

    def _now(self, workload: str, size: work.Size, **options: Any) -> dict[str, float]:
        return self._run(work.ROOT, workload, size, **{"name": self._model} | options)

    def _gain(self, workload: str, size: work.Size, what: str) -> float:
        return self._run(self._release, workload, size, name="default")[what] / self._now(workload, size)[what]

    def _within(self, workload: str, size: work.Size, what: str, unit: str, **options: Any) -> float:
        timings = self._now(workload, size, **options)
        return timings[what] / timings[unit]

    def _unmet(self, what: str) -> float:
        return self._within("unmet_sizes", PRINT, f"{what}, first run", f"{what}, second run")

    def _poster_in_prints(self) -> float:
        return self._now("large", POSTER)["second run"] / self._now("large", PRINT)["second run"]

    def _over_microast(self, size: work.Size) -> float:
        theirs, ours = self._run(work.ROOT, "microast", size), self._now("stylizer", size, name="fast")
        return theirs["style encoded"] / ours["style encoded"]

    def rows(self) -> dict[str, Callable[[], float]]:
        gain, within = (functools.partial(functools.partial, method) for method in (self._gain, self._within))
        return {
            "warm, 512 x 512: times as fast": gain("stylizer", SQUARE, "style encoded"),
            "warm, 1365 x 1024: times as fast": gain("stylizer", PHONE, "style encoded"),
            "12 megapixels, empty cache: times as fast": gain("large", PRINT, "first run"),
            "12 megapixels, filled cache: times as fast": gain("large", PRINT, "second run"),
            "12 megapixels: peak GB": lambda: self._now("large", PRINT)["GB"],
            "48 megapixels, in times of 12": self._poster_in_prints,
            **{f"unmet size, {x}: in second runs": functools.partial(self._unmet, x) for x in work.UNMET_SIZES},
            "first command, empty cache: times as fast": gain("first_command", SQUARE, "first run"),
            "first command, filled cache: times as fast": gain("first_command", SQUARE, "second run"),
            "sweep of five eps, in single pictures": within("stylizer", SQUARE, "sweep", "one picture", thorough=True),
            "folder's first run, in warm times": within("folder", (256, 256), "first run", "sum of warm times"),
            "fast, 512 x 512: times as fast as MicroAST": functools.partial(self._over_microast, SQUARE),
            "fast, 1920 x 1080: times as fast as MicroAST": functools.partial(self._over_microast, HD),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--release", type=Path, required=True, help="a checkout whose `default` is the baseline")
    parser.add_argument("--model", default="default")
    parser.add_argument("--only", default="", help="a regular expression for the rows, such as '^warm|sweep'")
    parser.add_argument("--microast", type=Path, help="a clone of github.com/EndyWon/MicroAST, to time beside `fast`")
    parser.add_argument("--shrink", type=int, default=1, help="divide the photographs' sides, for a trial run")
    options = parser.parse_args()
    if not (options.release / "stylize.py").exists():
        parser.error(f"{options.release} is not a checkout of epsam_jax")
    if options.microast:
        os.environ["MICROAST"] = str(options.microast.resolve())
    print(f"{os.cpu_count()} cores ({platform.machine()}), jax {jax.__version__}\n")
    rows = Comparison(options.release.resolve(), options.model, options.shrink).rows()
    chosen = [row for row in rows if re.search(options.only, row) and (options.microast or "MicroAST" not in row)]
    lines = [f"| {row} | {rows[row]():.2f} |" for row in chosen]
    print("\n| Work | Measured |\n|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    main()
