"""What speed.py and targets.py time. A workload runs in a process of its own and yields (what, seconds).

Those that targets.py runs on an earlier release keep to its public interface.
"""

import dataclasses
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import jax
import numpy as np
from memory import peak_gigabytes

import epsam_jax as ea

ROOT = Path(ea.__file__).resolve().parent.parent
UNMET_SIZES = {"known shape": (0.816, 0.816, False), "new shape": (0.96, 0.72, False), "full size": (0.7, 0.7, True)}
"""Width and height as shares of the photograph that filled the cache, and whether it is painted at its full size."""
_PATIENCE, _LONG_RUN = 4, 30  # Seconds.

Timings = Iterator[tuple[str, float]]
Size = tuple[int, int]


def run_alone(workload: str, size: Size, checkout: Path = ROOT, **options: Any) -> tuple[dict[str, float], float]:
    """Return a workload's timings with a checkout's package, and the peak gigabytes of its largest process."""
    with tempfile.TemporaryDirectory() as scratch:
        script = ["env", f"PYTHONPATH={checkout}", sys.executable, Path(__file__).resolve()]
        gigabytes = peak_gigabytes([*script, json.dumps([workload, size, options])], cwd=scratch)
        return json.loads(Path(scratch, "timings.json").read_text()), gigabytes


def once(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(work())
    return time.perf_counter() - start


def warm(work: Callable[[], Any], long_run: float = _LONG_RUN) -> float:
    """Return the best of a few runs after the first. A very long run is not repeated, so it includes any compiling."""
    times = [once(work)]
    while times[0] < long_run and sum(times[1:]) < _PATIENCE and len(times) < 10:
        times.append(once(work))
    return min(times)


def _tensor(*images: Any) -> Any:
    import torch

    return torch.from_numpy(np.stack([inputs.as_array(image) for image in images])).permute(0, 3, 1, 2).contiguous()


def pytorch(size: Size, eps_values: tuple[float, ...]) -> Timings:
    import baseline
    import torch

    model = inputs.papers_model()
    network, small = baseline.Network(model), (inputs.photo(64, 64), inputs.painting(64))
    content, style = _tensor(inputs.photo(*size)), _tensor(inputs.painting(min(*size, 512)))
    with torch.no_grad():
        # Otherwise the two might not be doing the same work.
        ours = ea.stylize(model, inputs.as_array(small[0]), inputs.as_array(small[1]), 1.0)
        np.testing.assert_allclose(network(*map(_tensor, small), [1.0])[0].permute(1, 2, 0), ours, atol=1e-2)
        yield "network alone", warm(lambda: (network.taps(style), network.decode(network.taps(content)[-1])), 10)
        for eps in eps_values:
            yield f"eps {eps:g}", warm(partial(network, content, style, [eps]), 10)


def microast(size: Size) -> Timings:
    from microast import as_batch, network

    paint = network(Path(os.environ["MICROAST"]), inputs.painting(512))
    yield "style encoded", warm(partial(paint, as_batch(inputs.photo(*size))))


def function(size: Size, name: str, eps_values: tuple[float, ...]) -> Timings:
    model = inputs.papers_model() if name == "paper" else ea.load_model(name)
    content, style = inputs.as_array(inputs.photo(*size)), inputs.as_array(inputs.painting(min(size)))
    for eps in eps_values:
        yield f"eps {eps:g}", warm(partial(ea.stylize, model, content, style, eps))


def stylizer(size: Size, name: str, thorough: bool = False) -> Timings:
    paint, content, style = ea.Stylizer(name), inputs.photo(*size), inputs.painting(512)
    # Always repeated, or a slow first run's compiling would pass for the warm time.
    yield "style encoded", warm(partial(paint, content, paint.prepare_style(style), size="full"), np.inf)
    if thorough:
        yield "one picture", warm(partial(paint, content, style))
        yield "sweep", warm(partial(paint.sweep, content, style))


def _python(*arguments: object) -> None:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path("cache").resolve())}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, capture_output=True)


def _twice(*options: str) -> Timings:
    for run in ("first run", "second run"):
        yield run, once(partial(_python, ROOT / "stylize.py", *options))


def first_command(size: Size, name: str) -> Timings:
    """The README's, whose example photograph has 512 x 512 pixels."""
    yield from _twice(f"--model={name}", f"--size={min(size)}")


def large(size: Size, name: str) -> Timings:
    inputs.photo(*size).save("photo.jpg", quality=92)
    yield from _twice("--content=photo.jpg", "--size=full", f"--model={name}")


def unmet_sizes(size: Size, name: str) -> Timings:
    def options(width: float, height: float, is_full: bool) -> list[str]:
        inputs.photo(round(width * size[0]), round(height * size[1])).save("photo.jpg", quality=92)
        return ["--content=photo.jpg", f"--model={name}", *is_full * ["--size=full"]]

    for is_full in (False, True):
        _python(ROOT / "stylize.py", *options(1, 1, is_full))
    for what, photo in UNMET_SIZES.items():
        yield from ((f"{what}, {run}", seconds) for run, seconds in _twice(*options(*photo)))


def command(size: Size, name: str) -> Timings:
    inputs.photo(*size).save("photo.jpg", quality=95)
    inputs.painting(512).save("painting.jpg", quality=95)
    yield from _twice("--content=photo.jpg", "--style=painting.jpg", f"--model={name}")
    yield "import jax", warm(partial(_python, "-c", "import jax"))


def folder(size: Size, name: str, count: int = 100) -> Timings:
    from epsam_jax.stylizer.canvas import cell_grid
    from epsam_jax.stylizer.shapes import padded_shape

    Path("photos").mkdir()
    inputs.painting(512).save("painting.jpg", quality=95)
    sizes = inputs.folder_sizes(count, min(size))
    for index, each in enumerate(sizes):
        inputs.photo(*each, first=index % 3).save(f"photos/{index}.jpg", quality=95)
    yield from _twice("--content=photos", "--style=painting.jpg", f"--model={name}")

    # Warming up every size would take longer than all the rest, and time is close to linear in the padded area.
    paint = ea.Stylizer(name)
    passes = {each: paint.model.variant.scales(each, each, False) for each in sizes}
    areas = {each: sum(np.prod(padded_shape(cell_grid(x.size))) for x in passes[each]) for each in sizes}
    style, ranked = paint.prepare_style("painting.jpg"), sorted(sizes, key=areas.__getitem__)
    samples = [ranked[count * sixth // 6] for sixth in (1, 3, 5)]
    seconds = sum(warm(partial(paint, inputs.photo(*each), style)) for each in samples)
    yield "sum of warm times", float(seconds / sum(areas[each] for each in samples) * sum(areas.values()))


def page(size: Size, name: str) -> Timings:
    """From entering a new eps until the browser has the new picture."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    from playwright.sync_api import sync_playwright

    from epsam_jax.app import runtime
    from epsam_jax.app.page import order
    from epsam_jax.app.page.server import launch

    runtime.keep_freed_memory()
    order.PREVIEW_SIZE = min(size)
    server, steps = launch(name, None), itertools.count(101)  # The page would remember an earlier value's picture.
    with sync_playwright() as driver:
        offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        tab = driver.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
        tab.set_default_timeout(120_000)
        tab.goto(str(server.local_url))
        tab.wait_for_selector("#result .painted")

        def move() -> None:
            old = tab.locator("#result .painted").get_attribute("src")
            tab.locator("#eps-box").fill(f"{next(steps)}e-4")
            tab.locator("#eps-box").press("Enter")
            changed = "old => (x => x?.complete && !x.src.endsWith(old))(document.querySelector('#result .painted'))"
            tab.wait_for_function(changed, arg=old)

        yield "slider move", warm(move)
    server.close()


def training(size: Size, framework: str) -> Timings:
    from epsam_jax.app import runtime
    from epsam_jax.training.config import load_config
    from epsam_jax.training.data import draw_knobs
    from epsam_jax.training.step import Stepper

    config, model = load_config(ROOT / "configs/base.py"), inputs.papers_model()
    eps = np.geomspace(*config.eps_range, config.batch_size, dtype=np.float32)
    sides = [[image] * config.batch_size for image in (inputs.photo(*size), inputs.painting(min(size)))]
    if framework == "PyTorch":
        import baseline

        step = baseline.trainer(model, config.loss.gram)
        yield "step", warm(partial(step, _tensor(*sides[0]), _tensor(*sides[1]), eps.tolist()), 10)
        return
    runtime.keep_freed_memory()
    knobs = draw_knobs(config, 0)._replace(eps=eps)
    stepper = Stepper(config, model, dataclasses.replace(model, params={"encoder": model.params["encoder"]}))

    def run() -> object:
        content, style = (stepper.prepare(np.array([side])) for side in sides)
        return stepper.step(stepper.initial_state, content, style, jax.tree.map(lambda x: x[None], knobs))

    yield "step", warm(run, np.inf)


if __name__ == "__main__":
    _workload, _size, _options = json.loads(sys.argv[1])
    Path("timings.json").write_text(json.dumps(dict(globals()[_workload](tuple(_size), **_options))))
