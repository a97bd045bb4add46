"""Which results a `stylize` command makes, and a name for each that overwrites no input and no other result."""

import collections
import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from epsam_jax.app.ledger import without_results
from epsam_jax.app.names import eps_label, pair_name
from epsam_jax.errors import InputError
from epsam_jax.files import check_writable, files_under, identity, real_path, writing
from epsam_jax.media.reading import IMAGE_SUFFIXES
from epsam_jax.media.video import VIDEO_SUFFIXES, check_video_format, is_video, result_suffix
from epsam_jax.media.writing import check_format

DEFAULT_FOLDER = Path("stylized")


class Job(NamedTuple):
    content: Path
    styles: tuple[Path, ...]
    outputs: list[Path]
    """One per eps, then the contact sheet if there is one."""
    alternatives: Callable[[], Iterator[list[Path]]] | None = None
    """Numbered names to choose from instead, where no file may be replaced."""
    is_among_inputs: bool = False
    """Whether the same command would find the outputs in its input folders."""


def _is_inside(path: Path, folder: Path) -> bool:
    return real_path(folder) in real_path(path).parents


def _expand(paths: Sequence[Path], suffixes: frozenset[str], output: Path) -> dict[Path, Path]:
    """Map each file to its place in the folder given, which keeps its suffix only to tell twins apart."""
    places = {}
    for path in paths:
        if not os.path.lexists(path):
            raise InputError(f"cannot read {path}: no such file or folder")
        if not os.path.isdir(path):
            places[path] = Path(path.name)
            continue
        files = [file for file in files_under(path) if file.suffix.lower() in suffixes]
        # Earlier results are not new inputs.
        if _is_inside(output, path):
            files = [file for file in files if not _is_inside(file, output)]
        elif real_path(path).is_relative_to(real_path(output)):
            files = without_results(files)
        if not files:
            raise InputError(f"{path}: the folder holds no pictures")
        places |= {file: file.relative_to(path) for file in files}
    twins = collections.Counter(place.with_suffix("") for place in places.values())
    return {
        file: place if twins[place.with_suffix("")] > 1 else place.with_suffix("") for file, place in places.items()
    }


def _outputs(base: Path, eps_values: Sequence[float]) -> list[Path]:
    if len(eps_values) == 1:
        return [base]
    tags = [f"eps{eps_label(eps)}" for eps in eps_values] + ([] if is_video(base) else ["sheet"])
    return [base.with_stem(f"{base.stem}_{tag}") for tag in tags]


def _numbered_outputs(base: Path, eps_values: Sequence[float]) -> Iterator[list[Path]]:
    yield _outputs(base, eps_values)
    for number in itertools.count(2):
        yield _outputs(base.with_stem(f"{base.stem}-{number}"), eps_values)


def plan_jobs(
    contents: Sequence[Path],
    styles: Sequence[Path],
    others: Iterable[Path],
    eps_values: Sequence[float],
    output: str | None,
) -> list[Job]:
    """Several style files are one blend; the styles of a folder are used one at a time. `others` are further inputs."""
    target = DEFAULT_FOLDER if output is None else Path(output)
    content_names = _expand(contents, IMAGE_SUFFIXES | VIDEO_SUFFIXES, target)
    style_names = _expand(styles, IMAGE_SUFFIXES, target)
    style_folder = any(map(os.path.isdir, styles))
    style_sets = [(path,) for path in style_names] if style_folder else [tuple(styles)]
    inputs = (*content_names, *style_names, *others)
    is_batch = style_folder or len(contents) > 1 or os.path.isdir(contents[0])

    if output is not None and target.suffix and not os.path.isdir(target) and not output.endswith(("/", os.sep)):
        if not is_batch:
            (check_video_format if is_video(contents[0]) else check_format)(target)
            jobs = [Job(contents[0], style_sets[0], _outputs(target, eps_values))]
            for path in jobs[0].outputs:
                check_writable(path, inputs)
            return jobs
        if target.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            raise InputError(f"--output {output}: several results need a folder, not a file name")

    jobs, taken = [], set(map(identity, inputs))
    input_folders = [real_path(path) for path in (*contents, *styles) if os.path.isdir(path)]
    shared_folders = {folder for folder in input_folders if folder.is_relative_to(real_path(target))}
    for (content, name), style_set in itertools.product(content_names.items(), style_sets):
        stem = pair_name(name.name, ("_".join(style_names[path].parts) for path in style_set))
        suffix = result_suffix(content) if is_video(content) else ".png"
        names = functools.partial(_numbered_outputs, target / name.parent / (stem + suffix), eps_values)
        # Nobody chose the default folder's names, so nothing there is replaced either.
        free = (paths for paths in names() if output is not None or not any(map(os.path.lexists, paths)))
        outputs = next(paths for paths in free if taken.isdisjoint(map(identity, paths)))
        for path in outputs:
            check_writable(path)
        taken |= set(map(identity, outputs))
        is_among_inputs = not shared_folders.isdisjoint(real_path(outputs[0]).parents)
        jobs.append(Job(content, style_set, outputs, names if output is None else None, is_among_inputs))
    return jobs


def _claim_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.claim")


@contextlib.contextmanager
def claimed_outputs(job: Job) -> Iterator[list[Path]]:
    """Yield the names to write. Numbered ones are new, and no other command takes them until the block ends."""
    if job.alternatives is None:
        yield job.outputs
        return
    for outputs in job.alternatives():
        with contextlib.ExitStack() as claims:
            with writing(outputs[0]):
                outputs[0].parent.mkdir(parents=True, exist_ok=True)
                try:
                    for claim in map(_claim_of, outputs):
                        claim.touch(exist_ok=False)
                        claims.callback(claim.unlink, missing_ok=True)
                except FileExistsError:
                    continue
            if not any(map(os.path.lexists, outputs)):
                yield outputs
                return
