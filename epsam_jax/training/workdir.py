"""A run's folder: its config, checkpoints, model file and logs, consistent wherever the process is killed."""

import dataclasses
import json
import os
import textwrap
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from jaxtyping import PyTree
from orbax.checkpoint import v1 as ocp
from tensorboardX import SummaryWriter

from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path
from epsam_jax.model.model import Model
from epsam_jax.training.config import FREE_ON_RESUME, Config, changed
from epsam_jax.weights import load_model, save_model

CHECKPOINT_VERSION = 1
MODEL_FILE, RECORD_FILE = "model.safetensors", "config.json"
_SOURCES = ("content.source", "style.source")
_GREY = ("content.skip_grey", "style.skip_grey")
_DAMAGED_METADATA = (json.JSONDecodeError, UnicodeDecodeError, FileNotFoundError)
_DAMAGED_ARRAYS = ("DATA_LOSS", "OUT_OF_RANGE", "NOT_FOUND")  # TensorStore's statuses for changed, cut and lost files.


def _settings(config: Config) -> dict[str, Any]:
    settings = flatten_dict(json.loads(json.dumps(dataclasses.asdict(config))), sep=".")
    for key in _SOURCES:
        # A run may move to another machine or installation, so a folder is known by its name and number of files.
        settings[key] = Path(settings[key]).resolve().name if Path(settings[key]).is_dir() else settings[key]
    return {key: value for key, value in settings.items() if key not in FREE_ON_RESUME}


def _read_record(path: Path, config: Config) -> tuple[dict[str, Any], list[int]]:
    """Return a run's flattened settings, and the numbers of its photographs and paintings."""
    record = path / RECORD_FILE
    try:
        saved = json.loads(record.read_text())
        is_newer = saved["format_version"] > CHECKPOINT_VERSION
        # A setting that is newer than the folder had its default there, and a config's own loss had no weight.
        settings = dict.fromkeys(_settings(config), 0.0) | _settings(Config()) | saved["settings"]
        pictures = saved["pictures"]
    except OSError as error:
        raise InputError(f"cannot read {record}: {error.strerror}") from error
    except ValueError, KeyError, TypeError:
        raise InputError(f"{record} is not the record of a training run; choose another --workdir") from None
    if is_newer:
        raise InputError(f"{path} has format version {saved['format_version']}; upgrade epsam_jax to resume it")
    return settings, pictures


def recorded_config(path: Path, config: Config) -> Config:
    """Return `config` with the settings of the run in `path`, if one has begun, but with its own data folders."""
    if not os.path.exists(path / RECORD_FILE):
        return config
    settings = {key: value for key, value in _read_record(path, config)[0].items() if key not in _SOURCES}
    return changed(config, unflatten_dict(settings, sep="."))


def resumed_config(path: Path, config: Config) -> Config:
    """Return `config`, but let a run that began without grey pictures go on without them.

    Stored runs of configs/base.py did, and the command that began them has to resume them.
    """
    if not os.path.exists(path / RECORD_FILE):
        return config
    old, new = _read_record(path, config)[0], _settings(config)
    if kept := [key for key in _GREY if old[key] and not new[key]]:
        print(f"{path} began with {' and '.join(kept)} on, and keeps that")
    return changed(config, unflatten_dict(dict.fromkeys(kept, True), sep="."))


def _check_extensible(path: Path, config: Config, steps: int) -> None:
    """Refuse to raise a run's `steps` unless that gives the run that would have had them from the start."""
    if config.optimizer.schedule == "linear":
        reason = f"its linear schedule is laid out for {steps} steps"
    elif (path / MODEL_FILE).exists() and not any(path.glob("checkpoints/*")):
        reason = "its checkpoints are gone"
    else:
        return
    raise InputError(
        f"{path} cannot go on to step {config.steps}: {reason}; "
        f"train further in another --workdir, with --config.init_from={path / MODEL_FILE}"
    )


def _check_readable(folder: Path) -> None:
    """Orbax would take a file that it may not read for a missing one."""
    try:
        for entry in folder.iterdir():
            if entry.is_dir():
                _check_readable(entry)
            else:
                entry.open("rb").close()
    except FileNotFoundError:
        pass  # No checkpoint yet, or damage that restoring will name.
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error


def check_workdir(path: Path, config: Config, pictures: list[int]) -> None:
    """Refuse a folder that holds anything that this run would overwrite, unless it is this run's own."""
    if not os.path.exists(path / RECORD_FILE):
        if taken := [
            name for name in (MODEL_FILE, "metrics.jsonl", "checkpoints", "start") if os.path.exists(path / name)
        ]:
            raise InputError(f"{path} holds {taken[0]} but no {RECORD_FILE}; choose another --workdir")
        return
    (old, old_pictures), new = _read_record(path, config), _settings(config)
    new = {key: 0.0 for key in old if key.startswith("loss.")} | new
    changes = {key: f"{key} was {old[key]}, now {new[key]}" for key in new if old[key] != new[key]}
    if old_pictures != pictures:
        changes["content.source"] = f"number of files was {old_pictures}, now {pictures}"
    if list(changes) == ["steps"] and config.steps > old["steps"]:
        _check_extensible(path, config, old["steps"])
    elif changes:
        raise InputError(
            f"{path} belongs to a run with another config ({'; '.join(list(changes.values())[:4])}); "
            "choose another --workdir" + ("" if changes.keys() & _SOURCES else ", or resume it with --as-recorded")
        )
    _check_readable(path / "checkpoints")


def _start_paths(path: Path) -> list[Path]:
    """Return the files of the starting model and of the loss network."""
    return [path / "start" / f"{name}.safetensors" for name in ("model", "judge")]


def load_start(path: Path) -> tuple[Model, Model] | None:
    """Return the starting model and the loss network as first made, so that resuming needs no download."""
    model, network = _start_paths(path)
    return (load_model(model), load_model(network)) if network.exists() and (path / RECORD_FILE).exists() else None


class Workdir:
    """Every host takes part in checkpoints; only the first writes the other files."""

    def __init__(self, path: Path, config: Config, pictures: list[int], start: tuple[Model, Model]) -> None:
        self.path, self._writes = path, jax.process_index() == 0
        self.model_path, self._log_path = path / MODEL_FILE, path / "metrics.jsonl"
        if self._writes:
            record = {"format_version": CHECKPOINT_VERSION, "settings": _settings(config), "pictures": pictures}
            with atomic_path(path / RECORD_FILE) as scratch:
                scratch.write_text(json.dumps(record, indent=1))
            for model, file in zip(start, _start_paths(path), strict=True):
                save_model(model, file)
        self._checkpointer = ocp.training.Checkpointer(
            (path / "checkpoints").resolve(),
            save_decision_policy=ocp.training.save_decision_policies.FixedIntervalPolicy(1),
            preservation_policy=ocp.training.preservation_policies.LatestN(2),
            cleanup_tmp_directories=True,
        )
        latest = self._checkpointer.latest
        self.first_step = 0 if latest is None else latest.step
        self.logged_step = self.first_step - self.first_step % config.log_every
        """Where the state's sums begin: at a multiple of `log_every`, or where the run once ended."""
        self._board = None
        if self._writes:
            self._drop_log_after(self.first_step)
            self._board = SummaryWriter(str(path / "tensorboard"), purge_step=self.first_step + 1)

    def _drop_log_after(self, step: int) -> None:
        """Steps past the checkpoint will run again. A kill may also have left half a line."""
        lines = self._log_path.read_text().splitlines(keepends=True) if self._log_path.exists() else []
        kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
        with atomic_path(self._log_path) as scratch:
            scratch.write_text("".join(kept))
        if kept:
            self.logged_step = max(self.logged_step, json.loads(kept[-1])["step"])

    def restore(self, like: PyTree) -> PyTree:
        # Host arrays, so that a checkpoint knows nothing of devices.
        try:
            return self._checkpointer.load(self.first_step, jax.device_get(like))
        except Exception as error:  # Orbax and TensorStore have no common error type.
            folder, cause = self.path / "checkpoints" / str(self.first_step), error.__cause__ or error
            if isinstance(cause, _DAMAGED_METADATA) or str(cause).startswith(_DAMAGED_ARRAYS):
                raise InputError(f"{folder} is damaged; remove it to resume from the checkpoint before") from error
            raise InputError(f"cannot restore {folder}: {textwrap.shorten(f'{cause!r}', 200)}") from error

    def save(self, step: int, state: PyTree) -> None:
        self._checkpointer.save(step, jax.device_get(state))

    def export(self, model: Model) -> None:
        if self._writes:
            save_model(model, self.model_path)

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self.logged_step = step
        if self._board:
            with self._log_path.open("a") as file:
                file.write(json.dumps({"step": step} | metrics) + "\n")
            for name, value in metrics.items():
                self._board.add_scalar(name, value, step)

    def log_picture(self, step: int, picture: np.ndarray) -> None:
        if self._board:
            self._board.add_image("sweep", np.clip(picture, 0, 1), step, dataformats="HWC")

    def close(self) -> None:
        self._checkpointer.close()
        if self._board:
            self._board.close()
