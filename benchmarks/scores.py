"""Paint pairs of pictures with a model, save the results, and score them as the model card does.

    python benchmarks/scores.py PAIRS OUTPUT [--model default] [--eps 1 1e-2]

The n-th picture of PAIRS/photos goes with the n-th of PAIRS/paintings, both as 512 x 512 centre crops. Scoring
downloads VGG-16 and DINOv2 once. docs/model-card.md defines the scores.
"""

import argparse
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image
from scipy.ndimage import uniform_filter

import epsam_jax as ea
from epsam_jax.evaluation.protocol import pictures_in
from epsam_jax.model.methods import cosine_distance
from epsam_jax.model.pipeline import activate
from epsam_jax.perceptual import Description, describe, gram_distance
from epsam_jax.transport import SWEEP_EPS
from epsam_jax.weights.importers import IMAGENET_MEAN, IMAGENET_STD

_SIDE, _DINO_SIDE = 512, 224
_COLUMNS = {"Likeness": ".3f", "Residue": ".3f", "Content": ".3f", "Style": ".3f", "Colour": ".1f"}


class Pair(NamedTuple):
    photo: np.ndarray
    painting: np.ndarray
    results: list[Path]
    """One for each eps."""


def read_pairs(folder: Path, output: Path, eps_values: list[float]) -> Iterator[Pair]:
    sides = (pictures_in(folder / side, _SIDE) for side in ("photos", "paintings"))
    for (path, photo), (_, painting) in zip(*sides, strict=False):
        name = path.relative_to(folder / "photos").with_suffix(".png")
        yield Pair(photo, painting, [output / f"eps_{eps:g}" / name for eps in eps_values])


def paint(pairs: list[Pair], model: str, eps_values: list[float], abstraction: float | None) -> None:
    stylizer = ea.Stylizer(model)
    for pair in pairs:
        results = stylizer.sweep(pair.photo, pair.painting, eps_values, abstraction=abstraction)
        for path, result in zip(pair.results, results, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            result.save(path)


def load_dino() -> Callable[[np.ndarray], jax.Array]:
    """Return a function from a picture to its patch tokens."""
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small").requires_grad_(False)

    def tokens(image: np.ndarray) -> jax.Array:
        small = Image.fromarray(np.round(255 * image).astype(np.uint8)).resize((_DINO_SIDE, _DINO_SIDE))
        channels = ((np.asarray(small) / 255 - IMAGENET_MEAN) / IMAGENET_STD).transpose(2, 0, 1)
        return jnp.asarray(network(torch.from_numpy(channels[None]).float()).last_hidden_state[0, 1:].numpy())

    return tokens


@jax.jit
def describe_interior(vgg: ea.Model, image: jax.Array) -> Description:
    """Leave out each map's outermost ring, which shows the padding."""
    return describe(image, {name: x[1:-1, 1:-1] for name, x in activate(vgg, image).items()})


def structure_distance(a: Description, b: Description) -> float:
    maps = (np.asarray(side.activations["relu4_1"]) for side in (a, b))
    return float(cosine_distance(*((x - x.mean((0, 1))) / (x.std((0, 1)) + 1e-3) for x in maps)).mean())


def residue(a: np.ndarray, b: np.ndarray) -> float:
    tones, inside = np.stack([a, b]).mean(-1), np.ones((1, *a.shape[:2]))
    sums, counts = (uniform_filter(x, (1, 5, 5), mode="constant") for x in (tones, inside))
    return float(np.corrcoef((tones - sums / counts).reshape(2, -1))[0, 1])


def sliced_wasserstein(a: np.ndarray, b: np.ndarray) -> float:
    """With more directions and pixels than training can afford."""
    directions = np.random.default_rng(0).normal(size=(3, 32))
    projected = np.stack([a, b])[:, ::4, ::4].reshape(2, -1, 3) @ (directions / np.linalg.norm(directions, axis=0))
    return float(np.abs(np.diff(np.sort(projected, axis=1), axis=0)).mean())


def report(pairs: list[Pair], eps_values: list[float]) -> None:
    vgg, tokens = jax.device_put(ea.load_model("timm/vgg16.tv_in1k")), load_dino()
    scores, distances = [], []
    for photo, painting, paths in pairs:
        results = [np.asarray(ea.read_image(path), np.float32) / 255 for path in paths]
        of_photo, of_painting = describe_interior(vgg, photo), describe_interior(vgg, painting)
        photo_tokens = tokens(photo)
        for result in results:
            own = describe_interior(vgg, result)
            scores.append(
                {
                    "Likeness": 1 - float(cosine_distance(tokens(result), photo_tokens).mean()),
                    "Residue": residue(result, photo),
                    "Content": structure_distance(own, of_photo),
                    "Style": float(gram_distance(own, of_painting, centred=True)),
                    "Colour": 255 * sliced_wasserstein(result, painting),
                }
            )
        distances.append([[np.abs(a - b).mean() for a in results] for b in results])
    between = np.mean(distances, 0)
    print(
        f"Means over {len(pairs)} pairs\n\n| eps | {' | '.join(_COLUMNS)} | Change |\n|{'---|' * (len(_COLUMNS) + 2)}"
    )
    for index, eps in enumerate(eps_values):
        rows = scores[index :: len(eps_values)]
        cells = [format(np.mean([row[name] for row in rows]), digits) for name, digits in _COLUMNS.items()]
        print(f"| {eps:g} | {' | '.join(cells)} | {f'{between[index, index - 1]:.3f}' if index else ''} |")
    if len(eps_values) > 1:
        print(f"\nSpread: {between[np.triu_indices(len(between), 1)].mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pairs", type=Path, help="a folder with photos/ and paintings/")
    parser.add_argument("output", type=Path, help="gets a folder of pictures for each eps")
    parser.add_argument("--model", default="default")
    parser.add_argument("--eps", type=float, nargs="+", default=list(SWEEP_EPS))
    parser.add_argument("--abstraction", type=float)
    parser.add_argument("--limit", type=int, help="use only so many pairs")
    parser.add_argument("--only", choices=("paint", "score"), help="do one half, perhaps on another machine")
    options = parser.parse_args()
    try:
        pairs = list(itertools.islice(read_pairs(options.pairs, options.output, options.eps), options.limit))
        if options.only != "score":
            paint(pairs, options.model, options.eps, options.abstraction)
        if options.only != "paint":
            report(pairs, options.eps)
    except ea.InputError as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
