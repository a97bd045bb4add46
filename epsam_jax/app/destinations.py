"""Which results a `stylize` command makes, and a name for each that overwrites no input and no other result."""

import collections
import itertools
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from epsam_jax.errors import InputError
from epsam_jax.files import check_writable, files_under, identity
from epsam_jax.media.reading import IMAGE_SUFFIXES
from epsam_jax.media.video import VIDEO_SUFFIXES, check_video_format, is_video, result_suffix
from epsam_jax.media.writing import check_format

DEFAULT_FOLDER = Path("stylized")
_MAX_NAME_BYTES = 100  # Two such names and an eps still fit a file system's 255.


class Job(NamedTuple):
    content: Path
    styles: tuple[Path, ...]
    outputs: list[Path]
    """One per eps, then the contact sheet if there is one."""


def eps_label(eps: float) -> str:
    mantissa, exponent = f"{eps:.12e}".split("e")
    return mantissa.rstrip("0").rstrip(".") + (f"e{int(exponent)}" if int(exponent) else "")


def _expand(paths: Sequence[Path], suffixes: frozenset[str], output: Path) -> dict[Path, Path]:
    """Map each file to its place in the folder given, which keeps its suffix only to tell twins apart."""
    places = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"cannot read {path}: no such file or folder")
        if not path.is_dir():
            places[path] = Path(path.name)
            continue
        files = [file for file in files_under(path) if file.suffix.lower() in suffixes]
        if path.resolve() in output.resolve().parents:  # Earlier results are not new inputs.
            files = [file for file in files if output.resolve() not in file.resolve().parents]
        if not files:
            raise InputError(f"{path}: the folder holds no pictures")
        places |= {file: file.relative_to(path) for file in files}
    twins = collections.Counter(place.with_suffix("") for place in places.values())
    return {
        file: place if twins[place.with_suffix("")] > 1 else place.with_suffix("") for file, place in places.items()
    }


def _shortened(name: str) -> str:
    return os.fsencode(name)[:_MAX_NAME_BYTES].decode(errors="ignore")


def _outputs(base: Path, eps_values: Sequence[float]) -> list[Path]:
    if len(eps_values) == 1:
        return [base]
    tags = [f"eps{eps_label(eps)}" for eps in eps_values] + ([] if is_video(base) else ["sheet"])
    return [base.with_stem(f"{base.stem}_{tag}") for tag in tags]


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
    style_folder = any(path.is_dir() for path in styles)
    style_sets = [(path,) for path in style_names] if style_folder else [tuple(styles)]
    inputs = (*content_names, *style_names, *others)
    is_batch = style_folder or len(contents) > 1 or contents[0].is_dir()

    if output is not None and target.suffix and not target.is_dir() and not output.endswith(("/", os.sep)):
        if not is_batch:
            (check_video_format if is_video(contents[0]) else check_format)(target)
            jobs = [Job(contents[0], style_sets[0], _outputs(target, eps_values))]
            for path in jobs[0].outputs:
                check_writable(path, inputs)
            return jobs
        if target.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            raise InputError(f"--output {output}: several results need a folder, not a file name")

    jobs, taken = [], set(map(identity, inputs))
    for (content, name), style_set in itertools.product(content_names.items(), style_sets):
        style_name = "+".join("_".join(style_names[path].parts) for path in style_set)
        stem = f"{_shortened(name.name)}_{_shortened(style_name)}"
        suffix = result_suffix(content) if is_video(content) else ".png"
        for number in itertools.count(1):
            file = stem + (f"-{number}" if number > 1 else "") + suffix
            outputs = _outputs(target / name.parent / file, eps_values)
            # Nobody chose the default folder's names, so nothing there is replaced either.
            if not any(identity(path) in taken or (output is None and path.exists()) for path in outputs):
                break
        for path in outputs:
            check_writable(path)
        taken |= set(map(identity, outputs))
        jobs.append(Job(content, style_set, outputs))
    return jobs
