"""Which photographs and paintings a `stylize` command finds, and which go together."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from epsam_jax.app.ledger import without_results
from epsam_jax.app.names import Sweep, pair_name, tag
from epsam_jax.errors import InputError
from epsam_jax.files import atomic_path, files_under, quick_resolver, real_path
from epsam_jax.media.names import labels_of

PAIRINGS = ("all", "random")


class Source(NamedTuple):
    """A photograph, a video or a painting."""

    path: Path
    place: str
    """Its path from the folder that was given, with slashes."""
    label: str
    """The same without its suffix, unless that tells it from a twin."""


class Pair(NamedTuple):
    content: Source
    styles: tuple[Source, ...]
    sweep: Sweep
    name: str
    """Of the result in the output folder, without a suffix."""


def _files_in(folder: Path, suffixes: frozenset[str], output: Path) -> list[Path]:
    """Earlier results are not new inputs."""
    files = [file for file in files_under(folder) if file.suffix.lower() in suffixes]
    if real_path(folder) in real_path(output).parents:
        resolve, results = quick_resolver(), os.path.join(real_path(output), "")
        return [file for file in files if not resolve(file).startswith(results)]
    return without_results(files) if real_path(folder).is_relative_to(real_path(output)) else files


def find_sources(paths: Sequence[Path], suffixes: frozenset[str], output: Path) -> list[Source]:
    places = {}
    for path in paths:
        if not os.path.lexists(path):
            raise InputError(f"cannot read {path}: no such file or folder")
        if not os.path.isdir(path):
            places[path] = path.name
        elif files := _files_in(path, suffixes, output):
            depth = len(path.parts)
            places |= {file: "/".join(file.parts[depth:]) for file in files}
        else:
            raise InputError(f"{path}: the folder holds no pictures")
    return list(map(Source, places, places.values(), labels_of(places.values()), strict=True))


def _pair(content: Source, styles: tuple[Source, ...], sweep: Sweep, ending: str = "") -> Pair:
    return Pair(content, styles, sweep, pair_name(content.label, (style.label for style in styles)) + ending)


def all_pairs(contents: Iterable[Source], styles: Iterable[tuple[Source, ...]], sweep: Sweep) -> Iterator[Pair]:
    return (_pair(content, blend, sweep) for content, blend in itertools.product(contents, styles))


def random_pairs(contents: Sequence[Source], styles: Iterable[Source], sweep: Sweep) -> Iterator[Pair]:
    """For each seed, give each photograph one painting, whatever other photographs there are and wherever they lie."""
    choices = [(style,) for style in sorted(styles, key=lambda style: style.place)]
    for seed in sweep.seed:
        own, ending = sweep._replace(seed=[seed]), tag({"seed": seed}) if len(sweep.seed) > 1 else ""
        for content in contents:
            digest = hashlib.sha256(os.fsencode(f"{seed}/{content.place}")).digest()
            yield _pair(content, choices[int.from_bytes(digest[:8]) % len(choices)], own, ending)


def record_pairs(path: Path, pairs: Iterable[tuple[str, Pair]]) -> None:
    """List each result with its photograph and painting. What the file says of other results stays."""
    try:
        lines = path.read_text("utf-8").splitlines() if os.path.exists(path) else []
        entries = {json.loads(line)["result"]: line for line in lines if line.strip()}
    except ValueError, LookupError, TypeError:
        raise InputError(f"cannot add to {path}: it is not a list of pairs; move it away") from None
    for result, pair in pairs:
        entries[result] = json.dumps({"result": result, "content": pair.content.place, "style": pair.styles[0].place})
    with atomic_path(path) as scratch:
        scratch.write_text("".join(line + "\n" for line in entries.values()), "utf-8")
