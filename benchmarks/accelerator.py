"""Time, test and score on the machine's accelerator, within a deadline and with no download.

    python benchmarks/accelerator.py [--output FOLDER] [--minutes 10] [--model NAME] [--content FOLDER --style FOLDER]

The timings have the device to themselves. The tests and the scores then share it. `--rehearse` runs a little of each.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import inputs
import jax
import numpy as np
from workloads import ROOT, warm

import epsam_jax as ea
from epsam_jax import examples

SIZES = ((512, 512), (1365, 1024), (4000, 3000))
TESTS = ("tests/test_nn.py", "tests/transport", "tests/stylizer/test_passes.py", "tests/stylizer/test_tiles.py")
MEASURES = ("residue", "content", "style", "colour", "ssim", "entropy")
_TIMINGS_SHARE = 0.5  # Of the deadline.


def print_timings(name: str, sizes: tuple[tuple[int, int], ...]) -> None:
    device, stylizer, side = jax.devices()[0], ea.Stylizer(name), min(sizes[0])
    photo, painting = inputs.photo(*sizes[0]), inputs.painting(side)
    style = stylizer.prepare_style(painting, side)
    print(f"{device.device_kind}, jax {jax.__version__}, model {name}", flush=True)
    for size in sizes:
        seconds = warm(partial(stylizer, inputs.photo(*size), style, size="full"), np.inf)
        print(f"Stylizer, {size[0]} x {size[1]}, style encoded: {1000 * seconds:.1f} ms", flush=True)
    arrays = jax.device_put([inputs.as_array(image) for image in (photo, painting)], device)
    seconds = warm(partial(jax.jit(ea.stylize), stylizer.model, *arrays), np.inf)
    print(f"stylize, {side} x {side}, both pictures encoded on the device: {1000 * seconds:.1f} ms", flush=True)
    # At a large eps, where the plan does not multiply rounding.
    on_cpu = ea.Stylizer(name, device=jax.devices("cpu")[0])(photo, painting, 1, style_size=side)
    levels = np.abs(np.asarray(stylizer(photo, style, 1), float) - on_cpu)
    print(f"Difference from the CPU's picture at eps 1: {levels.mean():.2f} levels, at most {levels.max():.0f}")


def run_together(commands: dict[str, list[object]], folder: Path, deadline: float) -> bool:
    """Run each command into a log of its name, and tell whether all succeeded in time."""
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PYTHONPATH": str(ROOT)}
    environment.setdefault("JAX_COMPILATION_CACHE_DIR", str(ROOT / ".pytest_cache" / "compiled"))
    environment.setdefault("XLA_FLAGS", "")  # Or the tests would choose flags that suit a CPU.
    processes = {}
    try:
        for name, command in commands.items():
            with (folder / f"{name}.log").open("w") as log:
                arguments = [sys.executable, *map(str, command)]
                processes[name] = subprocess.Popen(
                    arguments, cwd=ROOT, env=environment, stdout=log, stderr=log, process_group=0
                )
        for process in processes.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
    finally:
        for name, process in processes.items():
            if (code := process.poll()) is None:
                os.killpg(process.pid, signal.SIGKILL)
            outcome = "out of time" if code is None else "failed" if code else "done"
            print(f"\n{name}: {outcome}", *(folder / f"{name}.log").read_text().splitlines()[-12:], sep="\n")
    return all(process.wait() == 0 for process in processes.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--output", type=Path, default=Path("runs/accelerator"), help="for the logs and the scores")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--model", default="default")
    parser.add_argument("--content", type=Path, default=examples.PHOTOS, help="photographs to score")
    parser.add_argument("--style", type=Path, default=examples.PAINTINGS)
    parser.add_argument("--rehearse", action="store_true")
    parser.add_argument("--timings", action="store_true", help="print only those")
    options = parser.parse_args()
    if options.timings:
        print_timings(options.model, ((64, 64),) if options.rehearse else SIZES)
        return 0
    (folder := options.output.resolve()).mkdir(parents=True, exist_ok=True)
    start, seconds = time.monotonic(), 60 * options.minutes
    model = Path(options.model).resolve() if Path(options.model).exists() else options.model
    timings: list[object] = [Path(__file__).resolve(), "--timings", f"--model={model}"]
    tests: list[object] = ["-m", "pytest", "-q", *TESTS]
    scores: list[object] = ["-c", "import sys; from epsam_jax.app.main import main; sys.exit(main())", "evaluate"]
    scores += [f"--model={model}", f"--content={options.content.resolve()}", f"--style={options.style.resolve()}"]
    scores += [f"--output={folder}/scores", "--loss-network=multilevel", "--measures", *MEASURES]
    if options.rehearse:
        timings += ["--rehearse"]
        tests += ["--numprocesses=0", "-k", "upsampling"]
        scores += ["--size=64", "--pairs=1", "--eps=1e-2"]
    else:
        tests += ["--numprocesses=6", "--dist=load"]
    is_timed = run_together({"timings": timings}, folder, start + _TIMINGS_SHARE * seconds)
    return 0 if run_together({"tests": tests, "scores": scores}, folder, start + seconds) and is_timed else 1


if __name__ == "__main__":
    sys.exit(main())
