"""Time every interface beside the published network in eager PyTorch, with peak memory.

python benchmarks/speed.py [--only REGEX] [--microast CLONE] [--shrink N]
"""

import argparse
import contextlib
import os
import platform
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jax
import workloads as work

SMALL, MEDIUM, LARGE, HD, UHD = (256, 256), (512, 512), (1024, 1024), (1920, 1080), (3840, 2160)
EPS = (1, 1e-2, 1e-3)

WORKLOADS: dict[tuple[str, work.Size], partial[work.Timings]] = {
    ("PyTorch", SMALL): partial(work.pytorch, eps_values=EPS[:2]),
    ("PyTorch", MEDIUM): partial(work.pytorch, eps_values=EPS),
    # Its solver's stop rule is only meant for pictures of equal size.
    ("PyTorch", HD): partial(work.pytorch, eps_values=()),
    ("function, paper", MEDIUM): partial(work.function, name="paper", eps_values=EPS[:2]),
    ("function, default", SMALL): partial(work.function, name="default", eps_values=EPS[:2]),
    ("function, default", MEDIUM): partial(work.function, name="default", eps_values=EPS),
    ("Stylizer, default", MEDIUM): partial(work.stylizer, name="default", thorough=True),
    **{("Stylizer, default", size): partial(work.stylizer, name="default") for size in (LARGE, HD, UHD)},
    **{("Stylizer, multilevel", size): partial(work.stylizer, name="multilevel") for size in (MEDIUM, LARGE)},
    **{("Stylizer, fast", size): partial(work.stylizer, name="fast") for size in (SMALL, MEDIUM, HD, UHD)},
    **{("MicroAST", size): partial(work.microast) for size in (MEDIUM, HD)},
    **{(f"command, {name}", MEDIUM): partial(work.command, name=name) for name in ("default", "fast")},
    ("folder of 100, default", SMALL): partial(work.folder, name="default"),
    **{(f"page, {name}", MEDIUM): partial(work.page, name=name) for name in ("default", "fast")},
    **{(f"training, {name}", SMALL): partial(work.training, framework=name) for name in ("PyTorch", "ours")},
}

Seconds = dict[tuple[str, work.Size, str], float]


def print_ratios(seconds: Seconds) -> None:
    def speed_up(peer: str, ours: str, size: work.Size, what: str) -> float:
        return seconds[peer, size, what] / seconds[ours, size, what]

    def over_one_picture(what: str) -> float:
        return seconds["Stylizer, default", MEDIUM, what] / seconds["Stylizer, default", MEDIUM, "one picture"]

    def start_up() -> float:
        extra = seconds["command, default", MEDIUM, "second run"] - seconds["Stylizer, default", MEDIUM, "one picture"]
        return extra / seconds["command, default", MEDIUM, "import jax"]

    def folder(what: str) -> float:
        return (
            seconds["folder of 100, default", SMALL, what]
            / seconds["folder of 100, default", SMALL, "sum of warm times"]
        )

    ratios: dict[str, Callable[[], float]] = {
        **{
            f"{model}, 512 x 512, eps {eps:g}: times as fast as PyTorch": partial(
                speed_up, "PyTorch", f"function, {model}", MEDIUM, f"eps {eps:g}"
            )
            for model in ("default", "paper")
            for eps in EPS
        },
        "training step: times as fast as PyTorch": partial(
            speed_up, "training, PyTorch", "training, ours", SMALL, "step"
        ),
        **{
            f"fast, {size[0]} x {size[1]}: times as fast as MicroAST": partial(
                speed_up, "MicroAST", "Stylizer, fast", size, "style encoded"
            )
            for size in (MEDIUM, HD)
        },
        "five-eps sweep, in single pictures": partial(over_one_picture, "sweep"),
        "command's second run beyond the warm time, in imports of jax": start_up,
        **{f"folder's {run}, in sums of warm times": partial(folder, run) for run in ("first run", "second run")},
    }
    print("\n| Ratio | Measured |\n|---|---|")
    for label, ratio in ratios.items():
        with contextlib.suppress(KeyError):  # Its workloads were left out.
            print(f"| {label} | {ratio():.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="a regular expression for the rows, such as 'fast.*512'")
    parser.add_argument("--microast", type=Path, help="a clone of github.com/EndyWon/MicroAST, to time beside `fast`")
    parser.add_argument("--shrink", type=int, default=1, help="divide the photographs' sides, for a trial run")
    options = parser.parse_args()
    if options.microast:
        os.environ["MICROAST"] = str(options.microast.resolve())
    print(f"{os.cpu_count()} cores ({platform.machine()}), jax {jax.__version__}\n")
    print("| Interface, model | Pixels | Seconds | Peak GB |\n|---|---|---|---|")
    seconds: Seconds = {}
    for (name, size), workload in WORKLOADS.items():
        shrunk = size[0] // options.shrink, size[1] // options.shrink
        row = f"{name} | {shrunk[0]} x {shrunk[1]}"
        if re.search(options.only, row) and (options.microast or name != "MicroAST"):
            timings, gigabytes = work.run_alone(workload.func.__name__, shrunk, **workload.keywords)
            seconds |= {(name, size, what): value for what, value in timings.items()}
            cells = ", ".join(f"{what}: {value:.3g}" for what, value in timings.items())
            print(f"| {row} | {cells} | {gigabytes:.2f} |", flush=True)
    print_ratios(seconds)


if __name__ == "__main__":
    main()
