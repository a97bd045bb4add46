"""Paint photographs or videos in the style of paintings."""

import argparse
import functools
import itertools
import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from epsam_jax import examples
from epsam_jax.app import runtime
from epsam_jax.app.console import complain, say
from epsam_jax.app.destinations import DEFAULT_FOLDER, Job, claimed_outputs, eps_label, plan_jobs
from epsam_jax.app.ledger import record_result
from epsam_jax.errors import InputError, failing_alone
from epsam_jax.media.layout import print_size
from epsam_jax.media.reading import has_more_frames, peek_size, read_image
from epsam_jax.media.video import is_video
from epsam_jax.media.writing import check_format, contact_sheet, write_image
from epsam_jax.model.methods import METHODS
from epsam_jax.model.pipeline import check_abstraction
from epsam_jax.stylizer import PreparedStyle, Stylizer
from epsam_jax.stylizer.controls import check_controls, check_eps
from epsam_jax.stylizer.masks import read_mask
from epsam_jax.stylizer.sizes import DEFAULT_MAX_SIDE, DEFAULT_STYLE_SIZE, check_size, check_style_size
from epsam_jax.transport import DEFAULT_EPS

_PERCENT_BAR = "{percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
_PATIENCE_SECONDS = 3  # A quicker picture shows no bar.


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="default", help="default, fast, multilevel, pyramid, or a file")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def many(name: str, kind: Any, metavar: str, help: str) -> None:
        parser.add_argument(name, type=kind, nargs="+", action="extend", metavar=metavar, help=help)

    many("--content", Path, "PATH", "photographs, videos or folders (default: an example)")
    many("--style", Path, "PATH", "a painting, several to blend, or a folder to use one by one (default: an example)")
    many("--eps", float, "EPS", f"1 takes statistics, 1e-4 raw strokes; several make a sweep (default: {DEFAULT_EPS})")
    parser.add_argument(
        "--abstraction",
        type=float,
        metavar="X",
        help="0 is a faithful picture, 1 rebuilds its forms from the painting's shapes (default: the model's)",
    )
    parser.add_argument("--output", help=f"a file or a folder (default: a new file in {DEFAULT_FOLDER}/)")
    parser.add_argument(
        "--size",
        type=lambda text: int(text) if text.isdecimal() else text,
        metavar="N|full",
        help=f"the result's short side (default: the content's, up to {DEFAULT_MAX_SIDE})",
    )
    parser.add_argument("--strength", type=float, default=1.0, help="0 is the photograph itself (default: %(default)s)")
    many("--blend", float, "WEIGHT", "a weight per style (default: equal)")
    many("--mask", Path, "PATH", "white where to paint: one picture, or one per style")
    parser.add_argument("--preserve-color", action="store_true", help="keep the photograph's colours")
    parser.add_argument(
        "--style-size",
        type=int,
        default=DEFAULT_STYLE_SIZE,
        metavar="N",
        help="the painting's short side; larger gives larger strokes (default: %(default)s)",
    )
    add_model_argument(parser)
    parser.add_argument("--method", choices=METHODS, help="another choice of A and M, if the model suits it")


class _Batch:
    """Runs jobs with one `Stylizer` per device."""

    def __init__(self, options: argparse.Namespace, devices: list[jax.Device], jobs: list[Job]) -> None:
        self._options = options
        self._controls: dict[str, Any] = {
            "abstraction": options.abstraction,
            "strength": options.strength,
            "blend": options.blend,
            "mask": [read_mask(path) for path in options.mask or ()],
            "preserve_color": options.preserve_color,
        }
        self.stylizer = Stylizer(options.model, method=options.method, device=devices[0])
        self._idle: queue.SimpleQueue[Stylizer] = queue.SimpleQueue()
        peek = functools.cache(peek_size)  # A photograph has a job per painting.
        sizes = [size for job in jobs if (size := peek(job.content))]
        for device in devices:
            stylizer = Stylizer(self.stylizer.model, device=device)
            stylizer.expect(sizes, options.size)
            self._idle.put(stylizer)
        self.cancelled = False

    def run(self, job: Job, styles: list[PreparedStyle]) -> str | None:
        """Return what went wrong, if anything."""
        stylizer = self._idle.get()
        try:
            with failing_alone(f"paint {job.content}"):
                (self._videos if is_video(job.content) else self._picture)(stylizer, job, styles)
        except InputError as error:
            return str(error)  # The error itself would hold on to the arrays of every frame that it passed.
        finally:
            self._idle.put(stylizer)
        return None

    def _note_reduction(self, path: Path, size: tuple[int, int]) -> None:
        if self._options.size is None and min(size) > DEFAULT_MAX_SIDE:
            say(
                f"Reduced {path} from {size[0]} x {size[1]} to a short side of {DEFAULT_MAX_SIDE}; --size full keeps it"
            )

    def _picture(self, stylizer: Stylizer, job: Job, styles: list[PreparedStyle]) -> None:
        content = read_image(job.content)
        inches = print_size(content)
        if has_more_frames(job.content):
            say(f"Painting only the first frame of {job.content}")
        self._note_reduction(job.content, content.size)
        prepared = stylizer.prepare_content(content, self._options.size)
        check_format(job.outputs[0], content.mode, prepared.size)
        with tqdm(total=1, bar_format=_PERCENT_BAR, leave=False, delay=_PATIENCE_SECONDS, disable=None) as bar:
            on_part = functools.partial(self._on_part, bar)
            pictures = stylizer.sweep(prepared, styles, self._options.eps, progress=on_part, **self._controls)
        if len(pictures) > 1:
            pictures.append(contact_sheet(pictures, [f"eps {eps_label(eps)}" for eps in self._options.eps]))
        with claimed_outputs(job) as outputs:
            for index, (picture, path) in enumerate(zip(pictures, outputs, strict=True)):
                write_image(picture, path, inches if index < len(self._options.eps) else None)  # The sheet is last.
                _note_result(job, path)

    def _on_part(self, bar: tqdm, done: float) -> None:
        if self.cancelled:
            raise KeyboardInterrupt
        bar.update(done - bar.n)

    def _videos(self, stylizer: Stylizer, job: Job, styles: list[PreparedStyle]) -> None:
        with claimed_outputs(job) as outputs:
            for eps, path in zip(self._options.eps, outputs, strict=True):
                with tqdm(unit="frame", leave=False, disable=None) as progress:
                    on_frame = functools.partial(self._on_frame, job, progress)
                    size = self._options.size
                    stylizer.video(job.content, path, styles, eps, size, on_frame=on_frame, **self._controls)
                _note_result(job, path)

    def _on_frame(self, job: Job, progress: tqdm, total: int | None, size: tuple[int, int]) -> None:
        if self.cancelled:
            raise KeyboardInterrupt
        if progress.total is None:
            self._note_reduction(job.content, size)
        progress.total = total or 0
        progress.update()


def _note_result(job: Job, path: Path) -> None:
    if job.is_among_inputs:
        record_result(path)
    say(f"Wrote {path}")


def _run_jobs(jobs: list[Job], options: argparse.Namespace) -> int:
    """Work style by style, so that each is encoded once and only one is in memory. Return how many jobs failed."""
    devices = jax.local_devices()[: len(jobs)]
    batch, failed, reported = _Batch(options, devices, jobs), 0, set()
    with (
        ThreadPoolExecutor(len(devices)) as pool,
        tqdm(total=len(jobs), unit="file", disable=len(jobs) == 1) as progress,
    ):
        try:
            for paths, group in itertools.groupby(sorted(jobs, key=lambda job: job.styles), lambda job: job.styles):
                members = list(group)
                try:
                    with failing_alone(f"read {', '.join(map(str, paths))}"):
                        styles = [batch.stylizer.prepare_style(path, options.style_size) for path in paths]
                    outcomes = pool.map(batch.run, members, itertools.repeat(styles))
                except InputError as error:
                    outcomes = iter([str(error)] * len(members))
                for outcome in outcomes:
                    progress.update()
                    failed += outcome is not None
                    if outcome and outcome not in reported:
                        reported.add(outcome)
                        complain(f"error: {outcome}")
        finally:
            batch.cancelled = True
            pool.shutdown(cancel_futures=True)
    return failed


def run(options: argparse.Namespace) -> int:
    options.eps = list({eps_label(check_eps(eps)): eps for eps in options.eps or [DEFAULT_EPS]}.values())
    check_abstraction(options.abstraction)
    check_size(options.size)
    check_style_size(options.style_size)
    masks = options.mask or []
    contents, styles = options.content or [examples.CONTENT], options.style or [examples.STYLE]
    jobs = plan_jobs(contents, styles, [*masks, Path(options.model)], options.eps, options.output)
    check_controls(len(jobs[0].styles), len(masks), options.blend, options.strength)
    for name, example in (("content", examples.CONTENT), ("style", examples.STYLE)):
        if not getattr(options, name):
            say(f"No --{name} given: using the bundled example {example.name}")
    if options.size is None or (options.size != "full" and options.size <= DEFAULT_MAX_SIDE):
        runtime.keep_freed_memory()
    failed = _run_jobs(jobs, options)
    if failed and len(jobs) > 1:
        complain(f"{failed} of {len(jobs)} results could not be made")
    return 1 if failed else 0
