"""Which photograph goes with which painting, and where a folder of results has their picture."""

import collections
import itertools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from epsam_jax.errors import InputError
from epsam_jax.evaluation.protocol import DEFAULT_PAIRS, RESULTS_FILE, TABLE_FILE, Protocol
from epsam_jax.files import files_under
from epsam_jax.media.names import content_name, labels_of, style_name
from epsam_jax.media.reading import IMAGE_SUFFIXES, on_white, read_image

_NOT_ARTISTS = ("unknown", "texture")

_Files = tuple[Path, Path]
"""A photograph and a painting."""


class Pair(NamedTuple):
    photo: Path
    painting: Path
    name: str
    """CONTENT_STYLE, after the photograph's subfolder."""
    results: dict[Path, Path]
    """Its picture in each folder of results."""


def read_crop(path: Path, size: int) -> np.ndarray:
    """Return the largest centred square, resized, in 8 bits."""
    return np.asarray(ImageOps.fit(on_white(read_image(path)), (size, size), Image.Resampling.LANCZOS))


def pictures_in(folder: Path) -> list[Path]:
    """List a folder's pictures, but for those of earlier reports inside it."""
    files = files_under(folder)
    reports = {x.parent for x in files if x.name == RESULTS_FILE and os.path.exists(x.with_name(TABLE_FILE))} - {folder}
    if pictures := [x for x in files if x.suffix.lower() in IMAGE_SUFFIXES and reports.isdisjoint(x.parents)]:
        return pictures
    raise InputError(f"{folder}: not a folder with pictures")


def readable(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        try:
            read_image(path)
        except InputError as error:
            warnings.warn(f"skipped: {error}", stacklevel=2)
        else:
            yield path


def artist_of(path: Path, folder: Path) -> str | None:
    """Take the artist from a name like ARTIST__title.jpg, or else from the subfolder that holds the file."""
    artist = path.stem.partition("__")[0] if "__" in path.stem else path.relative_to(folder).parent.name
    return artist if artist and artist.lower() not in _NOT_ARTISTS else None


def _labelled(folder: Path) -> Iterator[tuple[Path, str]]:
    paths = pictures_in(folder)
    return zip(paths, labels_of([path.relative_to(folder).as_posix() for path in paths]), strict=True)


def _by_name(names: Mapping[Path, str]) -> dict[str, list[Path]]:
    files = collections.defaultdict(list)
    for path, name in names.items():
        files[name].append(path)
    return dict(files)


def _clash(name: object, first: _Files, second: _Files) -> InputError:
    return InputError(f"{name} could be {first[0]} in {first[1]}, or {second[0]} in {second[1]}; rename one of them")


def _results_in(folder: Path, photos: Mapping[Path, str], paintings: Mapping[Path, str]) -> dict[_Files, Path]:
    contents, styles = _by_name(photos), _by_name(paintings)
    found: dict[_Files, Path] = {}
    strangers = []
    for path in pictures_in(folder):
        name = path.relative_to(folder).with_suffix("").as_posix()
        halves = [(name[:cut], name[cut + 1 :]) for cut, letter in enumerate(name) if letter == "_"]
        meanings = [x for a, b in halves for x in itertools.product(contents.get(a, ()), styles.get(b, ()))]
        if len(meanings) > 1:
            raise _clash(path, *meanings[:2])
        if not meanings:
            strangers.append(path)
        elif (other := found.setdefault(meanings[0], path)) != path:
            raise InputError(f"{other} and {path} are results for the same pair; keep one")
    if not found:
        example = f"{next(iter(contents))}_{next(iter(styles))}.png"
        raise InputError(f"{folder}: no picture is named CONTENT_STYLE, such as {example}; it holds {strangers[0]}")
    if strangers:
        warnings.warn(f"left out {len(strangers)} not named CONTENT_STYLE, such as {strangers[0]}", stacklevel=2)
    return found


def _common_pairs(protocol: Protocol, results: Mapping[Path, Mapping[_Files, Path]], crossed: int) -> list[_Files]:
    """Every row of a table has to be a mean over the same pairs."""
    common = sorted(set.intersection(*map(set, results.values())))
    if not common:
        raise InputError("results: no pair has a picture in every folder")
    for folder, found in results.items():
        if protocol.cross and len(found) < crossed:
            raise InputError(f"{folder} has only {len(found)} of the {crossed} crossed pairs")
        if extra := len(found) - len(common):
            warnings.warn(f"left out {extra} of {len(found)} in {folder}, which another folder lacks", stacklevel=2)
    for files in common[: protocol.pairs]:  # A damaged file should not end the run hours later.
        for path in (*files, *(found[files] for found in results.values())):
            read_image(path)
    return common[: protocol.pairs]


def _own_pairs(protocol: Protocol, photos: Iterable[Path], paintings: Iterable[Path]) -> list[_Files]:
    limit = protocol.pairs or (None if protocol.cross else DEFAULT_PAIRS)
    contents, styles = (list(itertools.islice(readable(side), limit)) for side in (photos, paintings))
    if not (contents and styles):
        raise InputError(f"{protocol.style if contents else protocol.content}: none of its pictures can be read")
    if not protocol.cross:
        return [(contents[i % len(contents)], styles[i % len(styles)]) for i in range(max(len(contents), len(styles)))]
    # Diagonal by diagonal, so that a limit leaves the pictures equally used.
    crossed = ((x, styles[(i + shift) % len(styles)]) for shift in range(len(styles)) for i, x in enumerate(contents))
    return sorted(itertools.islice(crossed, limit))


def find_pairs(protocol: Protocol) -> list[Pair]:
    photos = {path: content_name(label) for path, label in _labelled(protocol.content)}
    paintings = {path: style_name([label]) for path, label in _labelled(protocol.style)}
    results = {folder: _results_in(folder, photos, paintings) for folder in protocol.results}
    if results:
        chosen = _common_pairs(protocol, results, len(photos) * len(paintings))
    else:
        chosen = _own_pairs(protocol, photos, paintings)
    pairs: list[Pair] = []
    named: dict[str, _Files] = {}
    for files in chosen:
        name = f"{photos[files[0]]}_{paintings[files[1]]}"
        if (other := named.setdefault(name.casefold(), files)) != files:
            raise _clash(name, other, files)
        pairs.append(Pair(*files, name, {folder: found[files] for folder, found in results.items()}))
    return pairs
