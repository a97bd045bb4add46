"""Tables 3 to 6 and Figure 2 of the paper, for any model."""

import dataclasses
import itertools
import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from tqdm import tqdm

from epsam_jax.evaluation.embedding import load_embedding
from epsam_jax.evaluation.protocol import DEFINITIONS, Protocol, artist_of, pictures_in
from epsam_jax.model.methods import plan_matrix
from epsam_jax.model.model import Model
from epsam_jax.model.pipeline import activate, encode, solve_features, stylize, with_method
from epsam_jax.model.variant import Knobs
from epsam_jax.nn.encoder import Features
from epsam_jax.perceptual import Description, content_distance, describe, rescale_encoder, statistics_distance
from epsam_jax.transport import DEFAULT_EPS, entropy, unit
from epsam_jax.weights import load_model

BASELINES = ("adain", "dfr", "sanet")


@jax.jit
def _entropy(model: Model, content: Features, style: Features, eps: Array) -> tuple[Array, Array]:
    """Return the entropy, and whether the solve converged."""
    variant, features, painting, solution, place = solve_features(model, content, style, Knobs(eps))
    vectors = variant.cost_vectors(features[variant.key_level], painting, solution, place.origin)
    converged = jnp.array(True) if solution.transport is None else solution.transport.converged
    return entropy(plan_matrix(model.architecture.method, *vectors, solution.transport)), converged


@jax.jit
def _describe(network: Model, image: Array) -> Description:
    return describe(image, activate(network, image))


@jax.jit
def feature_distance(a: Features, b: Features) -> Array:
    return jnp.stack([jnp.mean(jnp.sum((unit(a[tap]) - unit(b[tap])) ** 2, -1)) for tap in a]).sum()


def deceives(result: np.ndarray, used: int, gallery: np.ndarray, artists: Sequence[str]) -> dict[str, bool]:
    """Is the nearest painting by the artist of `used`, with and (if there is another) without that painting?"""
    similarity, same = gallery @ result, np.array(artists) == artists[used]
    outcome = {"deception_rate": bool(same[similarity.argmax()])}
    if same.sum() > 1:
        similarity[used] = -np.inf
        outcome["deception_rate_others"] = bool(same[similarity.argmax()])
    return outcome


def _deception_judge(protocol: Protocol) -> tuple[Callable[[np.ndarray, Path], dict[str, bool]], int]:
    """Return a function of a result and its painting, and the number of artists that it chooses among."""
    artists, vectors = {}, []
    if protocol.embedding != "none":
        embed = load_embedding(protocol.embedding)
        for path, image in pictures_in(protocol.style, protocol.size):
            if artist := artist_of(path, protocol.style):
                artists[path] = artist
                vectors.append(embed(image))
    gallery, paths, names = np.array(vectors), list(artists), list(artists.values())

    def judge(result: np.ndarray, painting: Path) -> dict[str, bool]:
        if painting not in artists or len(set(names)) < 2:
            return {}
        return deceives(embed(result), paths.index(painting), gallery, names)

    return judge, len(set(names))


def _summary(samples: list[dict[str, Any]]) -> dict[str, Any]:
    summary: dict[str, Any] = {"samples": samples}
    for name in dict.fromkeys(name for sample in samples for name in sample):
        values = [sample[name] for sample in samples if name in sample]
        centre = np.median if name == "seconds" else np.mean
        summary[name] = {"value": float(centre(values)), "std": float(np.std(values)), "count": len(values)}
    return summary


def evaluate(protocol: Protocol) -> dict[str, Any]:
    """Return the protocol, a summary and the samples for each setting, and the diversity, ready for JSON."""
    model = load_model(protocol.model)
    model.require_decoder()
    contents, styles = (
        list(itertools.islice(pictures_in(folder, protocol.size), protocol.pairs))
        for folder in (protocol.content, protocol.style)
    )
    pairs = [(contents[i % len(contents)], styles[i % len(styles)]) for i in range(max(len(contents), len(styles)))]
    # On all pictures: a channel that only one painting wakes would otherwise be blown up and swamp the mean.
    calibration = [image for _, image in contents + styles]
    network = jax.device_put(rescale_encoder(load_model(protocol.loss_network), calibration, "channel"))
    deception, artist_count = _deception_judge(protocol)

    swept = {f"eps {eps:g}": (model, eps) for eps in protocol.eps}
    settings = swept | {name: (with_method(model, name), DEFAULT_EPS) for name in (*BASELINES, *protocol.methods)}
    samples: dict[str, list[dict[str, Any]]] = {name: [] for name in settings}
    distances = []
    for index, ((_, content), (painting, style)) in enumerate(tqdm(pairs, unit="pair")):
        features = encode(model, content), encode(model, style)
        targets = _describe(network, content), _describe(network, style)
        results = []
        for name, (variant, eps) in settings.items():
            nats, converged = _entropy(variant, *features, jnp.float32(eps))
            sample = {"entropy": float(nats), "converged": bool(converged)}
            samples[name].append(sample)
            if name not in swept and name not in protocol.methods:
                continue
            if index == 0:
                stylize(variant, content, style, eps).block_until_ready()  # Compile before timing.
            jax.block_until_ready(targets)
            start = time.perf_counter()
            picture = np.clip(np.asarray(stylize(variant, content, style, eps)), 0, 1)
            sample["seconds"] = time.perf_counter() - start
            description = _describe(network, picture)
            sample["content_loss"] = float(content_distance(description, targets[0]))
            sample["style_loss"] = float(statistics_distance(description, targets[1]))
            sample |= deception(picture, painting)
            if name in swept:
                results.append((picture, description.activations))
        distances += [
            {"pixel_distance": float(np.abs(a - b).mean()), "feature_distance": float(feature_distance(x, y))}
            for (a, x), (b, y) in itertools.combinations(results, 2)
        ]

    record = dataclasses.asdict(protocol) | {
        "content": str(protocol.content),
        "style": str(protocol.style),
        "pairs": len(pairs),
        "artists": artist_count,
        "model_origin": model.origin,
        "model_encoder": model.architecture.encoder,
        "hardware": f"{jax.devices()[0].device_kind} ({platform.machine()}), jax {jax.__version__}",
        "definitions": DEFINITIONS,
    }
    summaries = {name: _summary(rows) for name, rows in samples.items()}
    return {"protocol": record, "settings": summaries, "diversity": _summary(distances)}
