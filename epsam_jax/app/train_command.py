"""Train a model. The same command resumes."""

import argparse
import ipaddress
import logging
import socket
import sys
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
    hosts.add_argument("--coordinator", metavar="ADDRESS:PORT", help="of process 0, which listens only there")
    hosts.add_argument("--num-processes", type=int)
    hosts.add_argument("--process-id", type=int)


def _check_reachable(host: str) -> None:
    """Refuse a name that means loopback here, as a host's own does on Debian: process 0 would listen only there."""
    try:
        addresses = {str(entry[4][0]) for entry in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError) as error:
        raise InputError(f"--coordinator: cannot find the host {host!r}") from error
    if host not in (*addresses, "localhost") and all(ipaddress.ip_address(x).is_loopback for x in addresses):
        raise InputError(
            f"--coordinator: {host} means {min(addresses)} on this host, which no other can reach; give its IP address"
        )


def _connect(coordinator: str | None, count: int | None, process: int | None) -> None:
    if not coordinator or process not in range(count or 0):
        raise InputError("several hosts need --coordinator, --num-processes N and a --process-id below N")
    if process == 0:
        _check_reachable(coordinator.rpartition(":")[0].strip("[]"))
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM away from the loop.
    # Only process 0 writes the cache. With a hit it would skip its share of the GPU autotuning that the others await.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.distributed.initialize(
        coordinator, count, process, coordinator_bind_address=coordinator, cluster_detection_method="deactivate"
    )
    # The first exchange waits only 30 seconds for the others, so it must come before anything slow.
    multihost_utils.sync_global_devices("connect")


def _hide_abandoned_reads() -> None:
    """After a checkpoint has failed to load, each of Orbax's pending reads would print a traceback."""
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    show = sys.unraisablehook
    sys.unraisablehook = lambda event: None if str(event.exc_value) == "Event loop is closed" else show(event)


def run(options: argparse.Namespace) -> int:
    runtime.keep_freed_memory()
    _hide_abandoned_reads()
    recipe = load_recipe(options.config, options.set)
    if (hosts := (options.coordinator, options.num_processes, options.process_id)) != (None, None, None):
        _connect(*hosts)
    from epsam_jax.training.recipe import run_recipe  # Orbax and Grain take seconds to import.

    workdir = options.workdir or Path("runs", options.config.stem)
    return 0 if run_recipe(recipe, workdir, options.as_recorded) else 130
