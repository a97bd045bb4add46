"""Open a local page with an eps slider."""

import argparse
import os

from epsam_jax.app import runtime
from epsam_jax.app.stylize_command import add_model_argument
from epsam_jax.errors import InputError, import_extra
from epsam_jax.stylizer import Stylizer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(options: argparse.Namespace) -> int:
    if options.port is not None and not 0 < options.port < 2**16:
        raise InputError(f"--port must be from 1 to 65535, got {options.port}")
    runtime.keep_freed_memory()
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    import_extra("gradio", "web", "the page")
    from epsam_jax.app.page import launch

    page = launch(Stylizer(options.model), options.port, open_browser=not options.no_browser)
    print(f"The page is at {page.local_url} (Ctrl-C stops it)", flush=True)
    page.block_thread()
    return 0
