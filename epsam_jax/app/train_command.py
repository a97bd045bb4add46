"""Train a model. The same command resumes."""

import argparse
from pathlib import Path

import jax
from jax.experimental import multihost_utils

from epsam_jax.app import runtime
from epsam_jax.errors import InputError
from epsam_jax.training.config import load_recipe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, required=True, help="a file with get_config(), such as configs/base.py")
    parser.add_argument("--workdir", type=Path, help="where the run lives (default: runs/ and the config's name)")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting; also --config.KEY=VALUE"
    )
    parser.add_argument(
        "--as-recorded", action="store_true", help="resume with the settings in the work folder, not the config's"
    )
    hosts = parser.add_argument_group("several hosts", "Run the same command on each, with a shared --workdir.")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="the address of process 0, which listens only there")
    hosts.add_argument("--num-processes", type=int)
    hosts.add_argument("--process-id", type=int)


def run(options: argparse.Namespace) -> int:
    runtime.keep_freed_memory()
    recipe = load_recipe(options.config, options.set)
    if (options.coordinator, options.num_processes, options.process_id) != (None, None, None):
        if not options.coordinator or options.process_id not in range(options.num_processes or 0):
            raise InputError("several hosts need --coordinator, --num-processes N and a --process-id below N")
        jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM away from the loop.
        jax.distributed.initialize(
            options.coordinator,
            options.num_processes,
            options.process_id,
            coordinator_bind_address=options.coordinator,
            cluster_detection_method="deactivate",
        )
        # The first exchange waits only 30 seconds for the others, so it must come before anything slow.
        multihost_utils.sync_global_devices("connect")
    from epsam_jax.training.recipe import run_recipe  # Orbax and Grain take seconds to import.

    workdir = options.workdir or Path("runs", options.config.stem)
    return 0 if run_recipe(recipe, workdir, options.as_recorded) else 130
