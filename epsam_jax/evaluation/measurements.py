"""An evaluation, pair by pair: paint or read each row's picture, save it, score it and put it on a sheet."""

import collections
import dataclasses
import functools
import itertools
import json
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from PIL import Image
from tqdm import tqdm

from epsam_jax.errors import InputError
from epsam_jax.evaluation.deception import Gallery
from epsam_jax.evaluation.measures import COLUMNS, DIVERSITY
from epsam_jax.evaluation.painter import Painter, Sample
from epsam_jax.evaluation.pairs import Pair, find_pairs, read_crop
from epsam_jax.evaluation.pixel_scores import pixel_distance
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.evaluation.scores import Picture, load_networks, lpips_between, score
from epsam_jax.evaluation.sheets import Sheets
from epsam_jax.files import check_writable, identity
from epsam_jax.media.writing import write_image

PICTURES, SHEETS = "pictures", "sheets"
_KEPT_PAINTINGS = 64  # With their descriptions, for crossed pairs. Each is 13 MB at 512 x 512.

Results = dict[str, Any]


def _folder_row(folder: Path) -> str:
    return f"{folder}/"  # The slash keeps a folder apart from a method of its name.


def _picture_path(output: Path, row: str, pair: Pair) -> Path:
    return output / PICTURES / row.replace(" ", "_") / f"{pair.name}.png"


def _check_outputs(paths: Iterable[Path], pairs: Sequence[Pair]) -> None:
    inputs = {identity(path) for pair in pairs for path in (pair.photo, pair.painting, *pair.results.values())}
    for path in paths:
        if identity(path) in inputs:
            raise InputError(f"cannot write {path}: it is an input; choose another --output")
        check_writable(path)


def _distances(protocol: Protocol, a: Picture, b: Picture) -> Sample:
    perceptual = {"lpips": lpips_between(a, b)} if "lpips" in protocol.measures else {}
    return {"pixel_distance": pixel_distance(a.rgb, b.rgb)} | perceptual


def _summary(samples: list[Sample]) -> dict[str, Any]:
    summary: dict[str, Any] = {"samples": samples}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        values = [sample[name] for sample in samples if name in sample]
        centre = np.median(values) if name == "seconds" else np.mean(values)
        summary[name] = {"value": float(centre), "std": float(np.std(values)), "count": len(values)}
    return summary


def _record(protocol: Protocol, pairs: Sequence[Pair], painter: Painter | None, gallery: Gallery) -> dict[str, Any]:
    record = json.loads(json.dumps(dataclasses.asdict(protocol), default=str))
    if painter:
        record |= {"model_origin": painter.model.origin, "model_encoder": painter.model.architecture.encoder}
    return record | {
        "eps": record["eps"] if painter else [],
        "pairs": len(pairs),
        "artists": len(set(gallery.artists.values())),
        "hardware": f"{jax.devices()[0].device_kind} ({platform.machine()}), jax {jax.__version__}",
        "definitions": {x.title: x.definition for x in (*COLUMNS.values(), *DIVERSITY.values())},
    }


def evaluate(protocol: Protocol, output: Path) -> Results:
    """Save the model's pictures and the sheets in `output`, and return all figures, ready for JSON."""
    for folder in (output, output / PICTURES, output / SHEETS):
        if identity(folder) in map(identity, (protocol.content, protocol.style)):
            raise InputError(f"cannot write to {folder}: it is an input; choose another --output")
    pairs = find_pairs(protocol)
    painter = None if protocol.model is None else Painter(protocol.model, protocol)
    painted, sheets = painter.rows if painter else [], Sheets(output / SHEETS, len(pairs))
    _check_outputs([*sheets.paths, *(_picture_path(output, row, x) for row in painted for x in pairs)], pairs)
    networks, gallery = load_networks(protocol), Gallery(protocol)

    def read(path: Path) -> Picture:
        return Picture(read_crop(path, protocol.size), networks)

    read_photo, read_painting = functools.lru_cache(1)(read), functools.lru_cache(_KEPT_PAINTINGS)(read)
    series = painter.swept if painter else list(map(_folder_row, pairs[0].results))
    samples, distances = collections.defaultdict(list), []
    for pair in tqdm(pairs, unit="pair"):
        photo, painting = read_photo(pair.photo), read_painting(pair.painting)
        pictures: dict[str, Picture] = {}
        measured: dict[str, Sample] = collections.defaultdict(dict)
        if painter:
            for row in painted:
                pixels, measured[row] = painter.paint(row, photo, painting)
                write_image(Image.fromarray(pixels), _picture_path(output, row, pair))
                pictures[row] = Picture(pixels, networks)
            for row, sample in painter.entropies(photo, painting).items():
                measured[row] |= sample
        pictures |= {_folder_row(folder): read(path) for folder, path in pair.results.items()}

        for row, result in pictures.items():
            measured[row] |= score(protocol, result, photo, painting) | gallery.judge(result.pixels, pair.painting)
        for above, row in itertools.pairwise(series):
            measured[row]["change"] = pixel_distance(pictures[above].rgb, pictures[row].rgb)
        distances += [_distances(protocol, pictures[a], pictures[b]) for a, b in itertools.combinations(series, 2)]
        for row, sample in measured.items():
            samples[row].append(sample)
        shown = [(pair.photo.stem, photo), (pair.painting.stem, painting), *pictures.items()]
        sheets.add([(label, picture.pixels) for label, picture in shown])

    return {
        "protocol": _record(protocol, pairs, painter, gallery),
        "pairs": [{"name": x.name, "content": str(x.photo), "style": str(x.painting)} for x in pairs],
        "settings": {row: _summary(values) for row, values in samples.items()},
        "diversity": _summary(distances),
    }
