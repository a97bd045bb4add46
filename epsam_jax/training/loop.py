"""The training loop."""

import collections
import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from tqdm import tqdm

from epsam_jax.errors import InputError
from epsam_jax.files import check_writable
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import stylize
from epsam_jax.model.variant import Knobs
from epsam_jax.perceptual import Description
from epsam_jax.training.config import Config, changed, links, validate
from epsam_jax.training.data import Samples, batch_numbers, draw_knobs, first_live_batch, open_samples, prefetch
from epsam_jax.training.parallel import local_devices_used, on_any_host
from epsam_jax.training.start import starting_models
from epsam_jax.training.step import State, Stepper
from epsam_jax.training.workdir import RECORD_FILE, Workdir, check_workdir, load_start
from epsam_jax.transport import SWEEP_EPS


@contextlib.contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, so that the loop can save before it ends."""
    received: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _inputs(
    config: Config, stepper: Stepper, samples: tuple[Samples, Samples], first_step: int
) -> Iterator[tuple[Description, Description, Knobs]]:
    """Yield this host's content, style and knobs for each step."""
    share, devices = config.batch_size // jax.process_count(), local_devices_used(config.batch_size)
    rows = slice(jax.process_index() * share, (jax.process_index() + 1) * share)

    def split(array: np.ndarray) -> np.ndarray:
        return array.reshape(devices, -1, *array.shape[1:])

    first = first_live_batch(first_step, config.reuse)
    loaded = enumerate(zip(*(prefetch(side, config, first, rows) for side in samples), strict=True), first)
    live: dict[int, list[Description]] = {}
    for step in range(first_step, config.steps):
        live = {number: pair for number, pair in live.items() if number >= first_live_batch(step, config.reuse)}
        content, style = batch_numbers(step, config.reuse)
        while max(content, style) not in live:
            number, pixels = next(loaded)
            live[number] = [stepper.prepare(split(side)) for side in pixels]
        yield live[content][0], live[style][1], jax.tree.map(lambda x: split(x[rows]), draw_knobs(config, step))


def _sample_sweep(model: Model, samples: tuple[Samples, Samples]) -> np.ndarray:
    content, style = (side[0].astype(np.float32) / 255 for side in samples)
    pictures = [content, np.asarray(jax.image.resize(style, content.shape, "linear"))]
    return np.concatenate(pictures + [stylize(model, content, style, eps) for eps in SWEEP_EPS], axis=1)


def _check_finite(tree: object, step: int, workdir: Workdir) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(jax.device_get(tree))):
        raise InputError(f"the loss stopped being finite by step {step}; {workdir.path} keeps the last good checkpoint")


def _skipped(samples: tuple[Samples, Samples]) -> collections.Counter[str]:
    return collections.Counter(reason for side in samples for reason in list(side.skipped.values()))


def training_note(config: Config, step: int) -> str:
    """Return what a run adds to its model's origin."""
    return f"; trained for {step} steps of {config.batch_size}"


def _run(config: Config, stepper: Stepper, workdir: Workdir, samples: tuple[Samples, Samples], stop: list[int]) -> int:
    step = workdir.first_step
    state = workdir.restore(stepper.initial_state) if step else jax.device_get(stepper.initial_state)

    def model_at(state: State) -> Model:
        model = jax.device_get(stepper.model(state))
        return dataclasses.replace(model, origin=model.origin + training_note(config, step))

    if step:
        print(f"Resuming from step {step}", flush=True)
        workdir.export(model_at(state))  # A kill may have come between the checkpoint and the model file.
    with tqdm(
        total=config.steps, initial=step, unit="step", mininterval=1, disable=jax.process_index() > 0
    ) as progress:
        for inputs in _inputs(config, stepper, samples, step):
            previous, state = state, stepper.step(state, *inputs)
            jax.block_until_ready(previous)  # One step ahead keeps the device busy and a signal prompt.
            step += 1
            progress.update()
            if step % config.log_every == 0 or step == config.steps:
                sums = jax.device_get(state.sums)
                _check_finite(sums, step, workdir)
                metrics = {name: float(total) / (step - workdir.logged_step) for name, total in sums.items()}
                workdir.log(step, metrics)
                progress.set_postfix(loss=metrics["loss"], skipped=_skipped(samples).total(), refresh=False)
                state = state._replace(sums=jax.tree.map(np.zeros_like, sums))
            if config.sample_every and step % config.sample_every == 0 and jax.process_index() == 0:
                workdir.log_picture(step, _sample_sweep(model_at(state), samples))
            stopping = on_any_host(bool(stop))
            if stopping or step % config.checkpoint_every == 0 or step == config.steps:
                _check_finite(state, step, workdir)
                workdir.save(step, state)
                workdir.export(model_at(state))
            if stopping:
                break
    return step


def train(config: Config, path: Path, previous: Path | None = None) -> bool:
    """Train in the folder `path`, resuming if it holds this run. Return False if a signal asked it to stop.

    `previous` is the model file of the stage before, if there is one.
    """
    validate(config)
    if links(config) and not previous:
        raise InputError(f"config: there is no previous stage; set {' and '.join(links(config))}")
    devices = local_devices_used(config.batch_size)
    samples = open_samples(config)
    pictures = [len(side) for side in samples]
    check_workdir(path, config, pictures)
    check_writable(path / RECORD_FILE)
    start = load_start(path) or starting_models(changed(config, dict.fromkeys(links(config), str(previous))), *samples)
    stepper = Stepper(config, *start)
    on_any_host(False)  # No host writes to the folder until all have looked at it.
    print(
        f"Training on {devices} of {jax.local_device_count()} local {jax.default_backend()} devices in {path}",
        flush=True,
    )
    with _stop_requests() as stop, contextlib.closing(Workdir(path, config, pictures, start)) as workdir:
        step = _run(config, stepper, workdir, samples, stop)
    if skipped := _skipped(samples):
        print(
            f"Skipped {skipped.total()} files: " + ", ".join(f"{n} {reason}" for reason, n in sorted(skipped.items()))
        )
    if step < config.steps:
        print(f"Stopped and saved at step {step}; the same command resumes")
    print(f"Wrote {workdir.model_path}")
    return not on_any_host(bool(stop))  # It also holds the other hosts until the model file is there.
