"""What speed.py times. A workload runs in a process of its own and yields (what, seconds)."""

import dataclasses
import itertools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
import jax
import numpy as np

import epsam_jax as ea
from epsam_jax.stylizer.canvas import cell_grid
from epsam_jax.stylizer.shapes import padded_shape

ROOT = Path(__file__).parent.parent
_PATIENCE, _LONG_RUN = 4, 30  # Seconds.

Timings = Iterator[tuple[str, float]]
Size = tuple[int, int]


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
    yield "style encoded", warm(partial(paint, content, paint.prepare_style(style), size="full"))
    if thorough:
        yield "one picture", warm(partial(paint, content, style))
        yield "sweep", warm(partial(paint.sweep, content, style))


def _python(*arguments: object) -> None:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path("cache").resolve())}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, check=True, capture_output=True)


def command(size: Size, name: str) -> Timings:
    inputs.photo(*size).save("photo.jpg", quality=95)
    inputs.painting(512).save("painting.jpg", quality=95)
    run = partial(_python, ROOT / "stylize.py", "--content=photo.jpg", "--style=painting.jpg", f"--model={name}")
    yield "first run", once(run)
    yield "second run", once(run)
    yield "import jax", warm(partial(_python, "-c", "import jax"))


def folder(size: Size, count: int) -> Timings:
    Path("photos").mkdir()
    inputs.painting(512).save("painting.jpg", quality=95)
    sizes = inputs.folder_sizes(count, min(size))
    for index, each in enumerate(sizes):
        inputs.photo(*each, first=index % 3).save(f"photos/{index}.jpg", quality=95)
    run = partial(_python, ROOT / "stylize.py", "--content=photos", "--style=painting.jpg")
    yield "first run", once(run)
    yield "second run", once(run)

    # Warming up every size would take longer than all the rest, and time is close to linear in the padded area.
    paint, areas = ea.Stylizer(), {each: np.prod(padded_shape(cell_grid(each))) for each in sizes}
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
