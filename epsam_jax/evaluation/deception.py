"""The deception rate of the paper's Table 6."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from epsam_jax.evaluation.networks.pretrained import load_network
from epsam_jax.evaluation.networks.resnet import embedding
from epsam_jax.evaluation.pairs import artist_of, pictures_in, read_crop, readable
from epsam_jax.evaluation.protocol import Protocol


def deceives(result: np.ndarray, used: int, gallery: np.ndarray, artists: Sequence[str]) -> dict[str, bool]:
    """Is the nearest painting by the artist of `used`, with and (if there is another) without that painting?"""
    similarity, same = gallery @ result, np.array(artists) == artists[used]
    outcome = {"deception_rate": bool(same[similarity.argmax()])}
    if same.sum() > 1:
        similarity[used] = -np.inf
        outcome["deception_rate_others"] = bool(same[similarity.argmax()])
    return outcome


class Gallery:
    """The paintings that have an artist. It is empty unless the rate is wanted and there are two artists."""

    def __init__(self, protocol: Protocol) -> None:
        is_wanted = "deception_rate" in protocol.measures and protocol.embedding != "none"
        named = {x: artist for x in pictures_in(protocol.style) if (artist := artist_of(x, protocol.style))}
        artists = {path: named[path] for path in readable(named if is_wanted else ())}
        self.artists = artists if len(set(artists.values())) > 1 else {}
        if self.artists:
            self._network = load_network(protocol.embedding, embedding, "a bottleneck ResNet")
            self._vectors = np.array([self._embed(read_crop(path, protocol.size)) for path in artists])

    def _embed(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self._network(pixels.astype(np.float32) / 255))

    def judge(self, result: np.ndarray, painting: Path) -> dict[str, bool]:
        if painting not in self.artists:
            return {}
        paths, names = zip(*self.artists.items(), strict=True)
        return deceives(self._embed(result), paths.index(painting), self._vectors, names)
