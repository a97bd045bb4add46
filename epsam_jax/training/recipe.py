"""Running what a config file holds: one run in the work folder, or a list of stages in a subfolder each."""

from pathlib import Path

from epsam_jax.errors import InputError
from epsam_jax.training.config import Config, Recipe, validate
from epsam_jax.training.data import open_samples
from epsam_jax.training.loop import train, training_note
from epsam_jax.training.parallel import local_devices_used
from epsam_jax.training.workdir import MODEL_FILE, RECORD_FILE, check_workdir, recorded_config, resumed_config
from epsam_jax.weights import load_model


def _is_finished(config: Config, folder: Path) -> bool:
    """The model file is written last, so a stage that has ended needs neither its checkpoints nor compiling."""
    check_workdir(folder, config, [len(side) for side in open_samples(config)])
    model = folder / MODEL_FILE
    return model.exists() and load_model(model).origin.endswith(training_note(config, config.steps))


def run_recipe(recipe: Recipe, path: Path, as_recorded: bool = False) -> bool:
    """Train or resume in the folder `path`. Return False if a signal stopped it.

    With `as_recorded`, whatever has begun keeps the settings that it began with.
    """
    config_in = recorded_config if as_recorded else resumed_config
    if isinstance(recipe, Config):
        return train(config_in(path, recipe), path)
    if (path / RECORD_FILE).exists():
        raise InputError(f"{path} belongs to a run without stages; choose another --workdir")
    folders = [path / f"stage{number}" for number in range(1, len(recipe) + 1)]
    configs = list(map(config_in, folders, recipe, strict=True))
    for folder, config in zip(folders, configs, strict=True):  # Not after hours of training.
        try:
            validate(config)
            local_devices_used(config.batch_size)
        except InputError as error:
            raise InputError(f"{folder.name}: {error}") from None
    for index, (folder, config) in enumerate(zip(folders, configs, strict=True)):
        if _is_finished(config, folder):
            print(f"Stage {index + 1} of {len(folders)} is finished: {folder / MODEL_FILE}")
            continue
        if later := [str(other) for other in folders[index + 1 :] if other.exists()]:
            raise InputError(
                f"{folder} is missing or unfinished, so later stages would not follow from it; "
                f"put it back, or remove {', '.join(later)}"
            )
        print(f"Stage {index + 1} of {len(folders)}")
        if not train(config, folder, folders[index - 1] / MODEL_FILE if index else None):
            return False
    return True
