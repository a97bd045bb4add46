"""Running the jobs of a `stylize` command on all local devices, with reading and writing beside the painting."""

import argparse
import collections
import enum
import functools
import itertools
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
from tqdm import tqdm

from epsam_jax.app.console import complain, say
from epsam_jax.app.destinations import Job, claimed_outputs
from epsam_jax.app.ledger import record_result
from epsam_jax.app.resume import MARK, Marks
from epsam_jax.errors import InputError, failing_alone
from epsam_jax.media.layout import print_size
from epsam_jax.media.reading import has_more_frames, ignore_odd_tags, peek_size, read_image
from epsam_jax.media.writing import check_format, write_image
from epsam_jax.stylizer import PreparedStyle, Stylizer
from epsam_jax.stylizer.masks import read_mask
from epsam_jax.stylizer.sizes import DEFAULT_MAX_SIDE

_PERCENT_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_PATIENCE_SECONDS = 3  # A quicker picture shows no bar.
_JOBS_PER_DEVICE = 3  # One is read and one written while the third is painted.
_QUEUED_JOBS = 256
_SAMPLED_SIZES, _MAX_SAMPLE_WEIGHT = 1000, 10

Styles = Callable[[], list[PreparedStyle]]


class Outcome(enum.Enum):
    WRITTEN, SKIPPED, FAILED = range(3)


class _Device(NamedTuple):
    stylizer: Stylizer
    turn: threading.Lock


def _likely_sizes(jobs: Sequence[Job]) -> list[tuple[int, int]]:
    """Of a large batch only a sample is opened. Beyond some weight it would choose the same shapes."""
    step, peek = -(-len(jobs) // _SAMPLED_SIZES), functools.cache(peek_size)  # A photograph has a job per painting.
    return [size for job in jobs[::step] if (size := peek(job.content))] * min(step, _MAX_SAMPLE_WEIGHT)


class _SharedStyles:
    """The paintings of consecutive jobs, read by the first that needs them and freed with the last."""

    def __init__(self, prepare: Styles) -> None:
        self._prepare, self._lock = prepare, threading.Lock()
        self._styles: list[PreparedStyle] = []
        self._failure = ""

    def __call__(self) -> list[PreparedStyle]:
        with self._lock:
            try:
                self._styles = self._styles or ([] if self._failure else self._prepare())
            except InputError as error:
                self._failure = str(error)
        if self._failure:
            raise InputError(self._failure)
        return self._styles


class Batch:
    def __init__(self, options: argparse.Namespace, plan: Sequence[Job]) -> None:
        """`plan` has the jobs of all processes, so that each pads a picture to the same shape."""
        self._options = options
        self._style_masks = [path and read_mask(path) for path in options.style_mask]
        settings = {name: getattr(options, name) for name in ("strength", "blend", "preserve_color", "size")}
        masks, protect = list(map(read_mask, options.mask)), options.protect and read_mask(options.protect)
        self._controls: dict[str, Any] = settings | {"mask": masks, "protect": protect}
        self._stylizer = Stylizer(options.model, method=options.method)
        self._stylizer.expect(_likely_sizes(plan), options.size)
        self._marks = Marks(
            [self._stylizer.maker, settings, options.style_size, len(masks)],
            Path(options.model),
            [protect, *masks, *self._style_masks],
        )
        self._idle: queue.SimpleQueue[_Device] = queue.SimpleQueue()
        self._cancelled = False

    def run(self, jobs: Sequence[Job]) -> collections.Counter[Outcome]:
        """Jobs with the same paintings should follow one another: those are then encoded once."""
        stylizers = [self._stylizer, *map(self._stylizer.on, jax.local_devices()[1 : len(jobs)])]
        for device in [_Device(stylizer, threading.Lock()) for stylizer in stylizers] * _JOBS_PER_DEVICE:
            self._idle.put(device)
        outcomes: collections.Counter[Outcome] = collections.Counter()
        reported = set()
        ignore_odd_tags()  # Threads would undo each other's filters.
        with (
            ThreadPoolExecutor(self._idle.qsize()) as pool,
            tqdm(total=len(jobs), unit="file", disable=len(jobs) <= 1) as progress,
        ):
            try:
                for outcome in self._outcomes(pool, jobs):
                    progress.update()
                    outcomes[Outcome.FAILED if isinstance(outcome, str) else outcome] += 1
                    if isinstance(outcome, str) and outcome not in reported:
                        reported.add(outcome)
                        complain(f"error: {outcome}")
            finally:
                self._cancelled = True
                pool.shutdown(cancel_futures=True)
        return outcomes

    def _outcomes(self, pool: ThreadPoolExecutor, jobs: Sequence[Job]) -> Iterator[Outcome | str]:
        waiting: collections.deque[Future[Outcome | str]] = collections.deque()
        for paths, group in itertools.groupby(jobs, lambda job: job.styles):
            styles = _SharedStyles(functools.partial(self._prepare_styles, paths))
            for job in group:
                waiting.append(pool.submit(self._attempt, job, styles))
                if len(waiting) > _QUEUED_JOBS:
                    yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    def _prepare_styles(self, paths: Sequence[Path]) -> list[PreparedStyle]:
        with failing_alone(f"read {', '.join(map(str, paths))}"):
            masked = itertools.zip_longest(paths, self._style_masks)
            return [self._stylizer.prepare_style(path, self._options.style_size, mask) for path, mask in masked]

    def _attempt(self, job: Job, styles: Styles) -> Outcome | str:
        """Return what went wrong, if anything did."""
        device = self._idle.get()
        try:
            with failing_alone(f"paint {job.content}"):
                mark = self._marks.of(job)
                if self._options.resume and self._marks.is_finished(job, mark):
                    return Outcome.SKIPPED
                (self._videos if job.is_video else self._picture)(device, job, styles(), mark)
        except InputError as error:
            return str(error)  # The error itself would hold on to the arrays of every frame that it passed.
        finally:
            self._idle.put(device)
        return Outcome.WRITTEN

    def _stop_if_cancelled(self) -> None:
        if self._cancelled:
            raise KeyboardInterrupt

    def _note_reduction(self, path: Path, size: tuple[int, int]) -> None:
        if self._options.size is None and min(size) > DEFAULT_MAX_SIDE:
            say(
                f"Reduced {path} from {size[0]} x {size[1]} to a short side of {DEFAULT_MAX_SIDE}; --size full keeps it"
            )

    def _picture(self, device: _Device, job: Job, styles: list[PreparedStyle], mark: str | None) -> None:
        content, sweep = read_image(job.content), job.pair.sweep
        if has_more_frames(job.content):
            say(f"Painting only the first frame of {job.content}")
        self._note_reduction(job.content, content.size)
        prepared = device.stylizer.prepare_content(content, self._options.size)
        check_format(job.outputs[0], content.mode, prepared.size)
        for scale in prepared.scales(sweep.abstraction[0] is not None):
            prepared.canvas(scale.size)  # Reduced while the device is busy.
        with (
            device.turn,
            tqdm(total=1, bar_format=_PERCENT_BAR, leave=False, delay=_PATIENCE_SECONDS, disable=None) as bar,
        ):
            self._stop_if_cancelled()
            on_part = functools.partial(self._on_part, bar)
            pictures = device.stylizer.sweep(prepared, styles, progress=on_part, **sweep.keywords, **self._controls)
        del prepared  # Its encodings should not outlast its turn.
        sheets = [sweep.sheet(pictures)] if len(pictures) > 1 else []
        with claimed_outputs(job) as outputs:
            for index, (picture, path) in enumerate(zip(pictures + sheets, outputs, strict=True)):
                vars(picture)["record"][MARK] = mark
                write_image(picture, path, print_size(content) if index < len(pictures) else None)
                _note_result(path, mark, job.is_among_inputs)

    def _on_part(self, bar: tqdm, done: float) -> None:
        self._stop_if_cancelled()
        bar.update(done - bar.n)

    def _videos(self, device: _Device, job: Job, styles: list[PreparedStyle], mark: str | None) -> None:
        # A video holds no record, so in a batch that may be resumed the ledger has its mark.
        listed = job.is_among_inputs or self._options.resume or job.destination.replaces_in_folder
        with device.turn, claimed_outputs(job) as outputs:
            for settings, path in zip(job.pair.sweep.combinations, outputs, strict=True):
                self._stop_if_cancelled()
                with tqdm(unit="frame", leave=False, disable=None) as progress:
                    on_frame = functools.partial(self._on_frame, job, progress)
                    device.stylizer.video(job.content, path, styles, on_frame=on_frame, **settings, **self._controls)
                _note_result(path, mark, listed)

    def _on_frame(self, job: Job, progress: tqdm, total: int | None, size: tuple[int, int]) -> None:
        self._stop_if_cancelled()
        if progress.total is None:
            self._note_reduction(job.content, size)
        progress.total = total or 0
        progress.update()


def _note_result(path: Path, mark: str | None, listed: bool) -> None:
    if listed:
        record_result(path, mark)
    say(f"Wrote {path}")
