"""Which results a `stylize` command makes, and a name for each that overwrites no input and no other result."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from epsam_jax.app.names import Sweep
from epsam_jax.app.pairing import Pair, all_pairs, find_sources, random_pairs
from epsam_jax.errors import InputError
from epsam_jax.files import check_writable, identity, quick_resolver, real_path, writing
from epsam_jax.media.reading import IMAGE_SUFFIXES
from epsam_jax.media.video import VIDEO_SUFFIXES, check_video_format, is_video, makes_video, result_suffix
from epsam_jax.media.writing import check_format, same_format

DEFAULT_FOLDER = Path("stylized")


class Destination(NamedTuple):
    folder: Path
    keeps_files: bool = False
    """Nobody chose the default folder's names, so nothing there is replaced."""
    is_one_file: bool = False

    @property
    def replaces_in_folder(self) -> bool:
        return not (self.keeps_files or self.is_one_file)


class Job(NamedTuple):
    pair: Pair
    is_video: bool
    destination: Destination
    suffix: str
    number: int = 1
    """Above 1, it tells the name from one that is taken."""
    is_among_inputs: bool = False
    """Whether the same command would find the outputs in its input folders."""

    @property
    def content(self) -> Path:
        return self.pair.content.path

    @property
    def styles(self) -> tuple[Path, ...]:
        return tuple(style.path for style in self.pair.styles)

    @property
    def names(self) -> list[str]:
        """In the destination: one for each picture of the sweep, then the sheet if there is one."""
        stem, tags = self.pair.name + (f"-{self.number}" if self.number > 1 else ""), self.pair.sweep.tags
        sheets = ["_sheet"] if len(tags) > 1 and not self.is_video else []
        return [stem + tag + self.suffix for tag in (*tags, *sheets)]

    @property
    def outputs(self) -> list[Path]:
        return [self.destination.folder / name for name in self.names]


def _single_job(pair: Pair, target: Path, suffix: str | None, inputs: Sequence[Path]) -> Job:
    moves = makes_video(pair.content.path, target)
    (check_video_format if moves else check_format)(target)
    if suffix and not moves and not same_format(suffix, target.suffix):
        raise InputError(f"--output {target} is not of --format {suffix[1:]}")
    job = Job(pair._replace(name=target.stem), moves, Destination(target.parent, is_one_file=True), target.suffix)
    for path in job.outputs:
        check_writable(path, inputs)
    return job


def _kind_of_result(content: Path, suffix: str | None, named: Container[Path]) -> tuple[bool, str]:
    """Return whether it is a video, and its suffix. Opening every file of a data set would delay the start."""
    own = content.suffix.lower()
    if own in VIDEO_SUFFIXES:
        return True, result_suffix(content)
    may_move = own in (".gif", ".webp") or content in named
    if suffix:
        return may_move and makes_video(content, Path(f"result{suffix}")), suffix
    return (True, result_suffix(content)) if may_move and is_video(content) else (False, ".png")


def _jobs_in_folder(
    pairs: Iterable[Pair],
    destination: Destination,
    kind_of: Callable[[Path], tuple[bool, str]],
    inputs: Sequence[Path],
    folders: Iterable[Path],
) -> list[Job]:
    """There may be a million, so paths are plain strings here, and a folder is looked into once."""
    resolve, root, jobs = quick_resolver(), os.path.join(destination.folder, ""), []
    taken = {identity(path, resolve) for path in inputs}
    shared = {folder for folder in map(real_path, folders) if folder.is_relative_to(real_path(destination.folder))}
    is_shared = functools.cache(lambda folder: any(map(real_path(root + folder).is_relative_to, shared)))
    longest: dict[str, str] = {}
    for pair in pairs:
        (moves, own_suffix), folder = kind_of(pair.content.path), pair.name.rpartition("/")[0]
        for number in itertools.count(1):
            job = Job(pair, moves, destination, own_suffix, number, is_shared(folder))
            paths = [root + name for name in job.names]
            identities = [identity(path, resolve) for path in paths]
            if taken.isdisjoint(identities) and not (destination.keeps_files and any(map(os.path.lexists, paths))):
                break
        for path in filter(os.path.isdir, paths):
            check_writable(Path(path))
        longest[folder] = max(longest.get(folder, ""), *paths, key=lambda path: len(os.fsencode(path)))
        taken.update(identities)
        jobs.append(job)
    for path in longest.values():
        check_writable(Path(path))
    return jobs


def plan_jobs(
    contents: Sequence[Path],
    styles: Sequence[Path],
    others: Iterable[Path],
    sweep: Sweep,
    output: str | None,
    suffix: str | None = None,
    pairing: str = "all",
) -> list[Job]:
    """Several style files are one blend; the styles of a folder are used one at a time. `others` are further inputs."""
    target = DEFAULT_FOLDER if output is None else Path(output)
    photos = find_sources(contents, IMAGE_SUFFIXES | VIDEO_SUFFIXES, target)
    paintings = {source.path: source for source in find_sources(styles, IMAGE_SUFFIXES, target)}
    inputs = (*(photo.path for photo in photos), *paintings, *others)
    one_by_one = pairing == "random" or any(map(os.path.isdir, styles))
    if pairing == "random":
        pairs = random_pairs(photos, paintings.values(), sweep)
    else:
        blends = zip(paintings.values()) if one_by_one else [tuple(paintings[path] for path in styles)]
        pairs = all_pairs(photos, blends, sweep)

    if output is not None and target.suffix and not os.path.isdir(target) and not output.endswith(("/", os.sep)):
        if not (one_by_one or len(contents) > 1 or os.path.isdir(contents[0])):
            return [_single_job(next(pairs), target, suffix, inputs)]
        if target.suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES:
            raise InputError(f"--output {output}: several results need a folder, not a file name")
    folders = filter(os.path.isdir, (*contents, *styles))
    kind_of = functools.lru_cache(1)(functools.partial(_kind_of_result, suffix=suffix, named=set(contents)))
    return _jobs_in_folder(pairs, Destination(target, output is None), kind_of, inputs, folders)


def _claim_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.claim")


@contextlib.contextmanager
def claimed_outputs(job: Job) -> Iterator[list[Path]]:
    """Yield the names to write. Numbered ones are new, and no other command takes them until the block ends."""
    if not job.destination.keeps_files:
        yield job.outputs
        return
    for outputs in (job._replace(number=number).outputs for number in itertools.count(job.number)):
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
