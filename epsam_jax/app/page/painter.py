"""Carrying out orders. Encodings and results are kept, so that a slider does little and going back does nothing."""

import functools
import itertools
import queue
import threading
from collections.abc import Generator
from pathlib import Path
from typing import Any

from epsam_jax.app import runtime
from epsam_jax.app.page.order import Order, Source
from epsam_jax.app.page.shelf import Shelf, by_their_names, picture_of
from epsam_jax.errors import failing_alone
from epsam_jax.media.layout import print_size
from epsam_jax.media.writing import check_format, write_image
from epsam_jax.model.model import Architecture
from epsam_jax.stylizer import PreparedContent, PreparedStyle, Stylizer
from epsam_jax.stylizer.render import Progress
from epsam_jax.stylizer.sizes import DEFAULT_MAX_SIDE, Size

_REPORT_SECONDS = 0.3


class _Abandoned(BaseException):
    """Nobody waits for this result any more."""


class Painter:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._stylizer = functools.lru_cache(4)(lambda model, method: Stylizer(model, method=method))
        self._previewed = functools.lru_cache(2)(self._prepare_content)
        self._style = functools.lru_cache(4)(self._prepare_style)

    @staticmethod
    def _prepare_content(stylizer: Stylizer, content: Source, size: Size) -> PreparedContent:
        return stylizer.prepare_content(picture_of(content.path), size)

    @staticmethod
    def _prepare_style(stylizer: Stylizer, style: Source, style_size: int, mask: Path | None) -> PreparedStyle:
        return stylizer.prepare_style(style.path, style_size, mask)

    def stylizer(self, model: str) -> Stylizer:
        return self._stylizer(model, None)

    def architecture(self, model: str) -> Architecture:
        return self.stylizer(model).model.architecture

    def result(self, order: Order, progress: Progress = lambda done: None) -> Path:
        path = self._shelf.result_path(order)
        if not path.exists():
            self._shelf.make_room()
            runtime.keep_freed_memory(min(order.dimensions) <= DEFAULT_MAX_SIDE)
            names = [(source.path, source.name) for source in (order.content, *order.styles)]
            with by_their_names(*names, (path, path.name)), failing_alone("paint"):
                self._paint(order, path, progress)
        return path

    def _paint(self, order: Order, path: Path, progress: Progress) -> None:
        stylizer = self._stylizer(order.model, order.method)
        parts = order.style_mask or (None,) * len(order.styles)
        styles = [self._style(stylizer, s, order.style_size, part) for s, part in zip(order.styles, parts, strict=True)]
        controls: dict[str, Any] = {
            "eps": order.eps,
            "abstraction": order.abstraction,
            "seed": order.seed,
            "protect": next(iter(order.protect), None),
            "strength": order.strength,
            "blend": order.blend or None,
            "mask": order.mask,
            "preserve_color": order.preserve_color,
        }
        if order.content.is_clip and order != order.preview:
            counter = itertools.count(1)

            def on_frame(total: int | None, size: tuple[int, int]) -> None:
                progress(next(counter) / total if total else 0)

            stylizer.video(order.content.path, path, styles, size=order.size, on_frame=on_frame, **controls)
            return
        prepare = self._previewed if order == order.preview else self._prepare_content  # A print is too large to keep.
        content = prepare(stylizer, order.content, order.size)
        check_format(path, content.original.mode, content.size)
        write_image(stylizer(content, styles, progress=progress, **controls), path, print_size(content.original))

    def working(self, order: Order) -> Generator[float]:
        """Yield the share that is done, a few times a second, until the result is there. Closing it stops the work."""
        outcome: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
        done, is_wanted = 0.0, True

        def progress(share: float) -> None:
            nonlocal done
            done = share
            if not is_wanted:
                raise _Abandoned

        def work() -> None:
            try:
                self.result(order, progress)
                outcome.put(None)
            except BaseException as error:
                outcome.put(error)

        (worker := threading.Thread(target=work, daemon=True)).start()  # A daemon, so that Ctrl-C does not wait.
        try:
            while worker.is_alive():
                yield done
                worker.join(_REPORT_SECONDS)
        finally:
            is_wanted = False
        if error := outcome.get():
            raise error
