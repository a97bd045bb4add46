"""The `epsam` command."""

import argparse
import contextlib
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from epsam_jax.app import convert_command, evaluate_command, runtime, serve_command, stylize_command, train_command
from epsam_jax.app.console import complain, escape_what_cannot_be_encoded
from epsam_jax.errors import InputError

_COMMANDS = {
    "stylize": stylize_command,
    "train": train_command,
    "convert": convert_command,
    "evaluate": evaluate_command,
    "serve": serve_command,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="epsam", description="Style transfer with one knob, eps.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        # So that "--eps -1e-2" is told what is wrong with it, not that it lacks a value.
        command._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)")
        module.add_arguments(command)
    # --config.KEY=VALUE has no fixed set of names for argparse to know.
    rewritten = [re.sub(r"^--config\.", "--set=", argument) for argument in arguments]
    return parser.parse_args(rewritten)


def main(arguments: Sequence[str] | None = None) -> int:
    escape_what_cannot_be_encoded()
    try:
        options = _parse(sys.argv[1:] if arguments is None else arguments)
        # Training saves on SIGTERM by itself, and until its loop starts it may wait for hosts where no handler runs.
        signals = contextlib.nullcontext() if options.command == "train" else runtime.cleaning_up_on_signals()
        with signals, warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
            with runtime.compilation_cache():
                return _COMMANDS[options.command].run(options)
    except (InputError, OSError) as error:
        complain(f"error: {error}")
        return 2
    except KeyboardInterrupt as interrupt:
        complain("interrupted")
        return 128 + (interrupt.args[0] if isinstance(interrupt, runtime.Stopped) else signal.SIGINT)
