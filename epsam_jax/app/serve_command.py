"""Open a local page to try, compare, steer and save pictures."""

import argparse
import contextlib
import os
import tempfile
import time
import webbrowser
from collections.abc import Iterator

from epsam_jax.app import runtime
from epsam_jax.app.stylize_command import add_model_argument
from epsam_jax.errors import InputError, import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


@contextlib.contextmanager
def _without_proxies() -> Iterator[None]:
    """Gradio starts by calling its own address. The browser that is opened afterwards keeps the user's proxies."""
    before = dict(os.environ)
    os.environ["no_proxy"] = "*"
    try:
        yield
    finally:
        del os.environ["no_proxy"]
        os.environ.update(before)


def run(options: argparse.Namespace) -> int:
    if options.port is not None and not 0 < options.port < 2**16:
        raise InputError(f"--port must be from 1 to 65535, got {options.port}")
    runtime.keep_freed_memory()
    with tempfile.TemporaryDirectory(prefix="epsam-") as uploads:
        os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_RUN_HISTORY="False", GRADIO_TEMP_DIR=uploads)
        with _without_proxies():
            import_extra("gradio", "web", "the page")
            from epsam_jax.app.page.server import launch

            page = launch(options.model, options.port)
        try:
            print(f"The page is at {page.local_url} (Ctrl-C stops it)", flush=True)
            if not options.no_browser:
                webbrowser.open(str(page.local_url))
            while page.is_running:
                time.sleep(1)
        except KeyboardInterrupt:
            page.close(verbose=False)
    return 0
