"""Training batches as a pure function of the seed and the step, which is what makes resuming exact."""

from collections.abc import Iterator

import grain
import numpy as np
from PIL import Image, ImageEnhance

from epsam_jax.errors import InputError
from epsam_jax.media.reading import on_white
from epsam_jax.model.variant import Knobs
from epsam_jax.training.config import Config, Images
from epsam_jax.training.sources import open_source

MIN_SIDE = 32
_ROUND = 8  # Batches that take turns while each is reused, so that no two steps in a row see the same pictures.


def _augment(image: Image.Image, settings: Images, rng: np.random.Generator) -> np.ndarray:
    share = settings.crop / np.exp(rng.uniform(*np.log(settings.resize)))
    sides = np.minimum(
        share * (np.full(2, min(image.size)) if settings.keep_aspect else np.array(image.size)), image.size
    )
    corner = rng.uniform(size=2) * (image.size - sides)
    box = (*corner, *np.minimum(corner + sides, image.size))
    image = image.resize((settings.crop, settings.crop), Image.Resampling.BICUBIC, box=box)
    channels = np.arange(3)
    if rng.uniform() < settings.recolour:
        image, channels = ImageEnhance.Color(image).enhance(rng.uniform(1, 1.8)), rng.permutation(3)
    pixels = np.asarray(image)[..., channels]
    return pixels[:, ::-1] if settings.flip and rng.uniform() < 0.5 else pixels


class Samples:
    """An endless sequence of crops that visits every picture once per epoch."""

    def __init__(self, settings: Images, seed: int) -> None:
        self._settings, self._seed = settings, seed
        self._source = open_source(settings.source)
        self._kept = [i for i in range(self._source.size) if not settings.holdout or (i + 1) % settings.holdout]
        if not self._kept:
            raise InputError(f"{settings.source}: no picture is left to train on with holdout {settings.holdout}")
        self._order = grain.MapDataset.source(self._kept).shuffle(seed).repeat()
        self.skipped: dict[int, str] = {}
        """Why each unusable entry met so far was skipped."""

    def __len__(self) -> int:
        return len(self._kept)

    def _read(self, index: int) -> Image.Image | None:
        if index in self.skipped:
            return None
        try:
            image = on_white(self._source.read(index))
        except InputError:
            self.skipped[index] = "unreadable"
            return None
        if min(image.size) < MIN_SIDE:
            self.skipped[index] = "tiny"
        elif self._settings.skip_grey and np.ptp(np.asarray(image.reduce(8)), axis=-1).max() == 0:
            self.skipped[index] = "grey"
        return None if index in self.skipped else image

    def __getitem__(self, position: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, position])
        image = self._read(self._order[position] or 0)
        while image is None:
            if len(self.skipped) == len(self._kept):
                reasons = " or ".join(sorted(set(self.skipped.values())))
                raise InputError(f"{self._settings.source}: no usable picture; every file is {reasons}")
            image = self._read(self._kept[rng.integers(len(self._kept))])
        return _augment(image, self._settings, rng)


def open_samples(config: Config) -> tuple[Samples, Samples]:
    """Return a run's photographs and paintings."""
    return Samples(config.content, 2 * config.seed), Samples(config.style, 2 * config.seed + 1)


def batch_numbers(step: int, reuse: int) -> tuple[int, int]:
    """Return the content batch and the style batch of a step."""
    if reuse == 1:
        return step, step
    first, turn = step // (_ROUND * reuse) * _ROUND, step % (_ROUND * reuse)
    return first + turn % _ROUND, first + (turn + turn // _ROUND) % _ROUND


def first_live_batch(step: int, reuse: int) -> int:
    """Return the lowest batch number that this step or a later one uses."""
    return step if reuse == 1 else step // (_ROUND * reuse) * _ROUND


def draw_knobs(config: Config, step: int) -> Knobs:
    """Return each setting for each sample of a step. One in twelve has either end of the abstraction."""
    rng, count = np.random.default_rng([config.seed, step, 2]), config.batch_size
    low, high = np.log(config.eps_range)
    eps = np.exp(rng.uniform(low, high, count)).astype(np.float32)
    abstraction = rng.uniform(-0.1, 1.1, count).clip(0, 1).astype(np.float32)
    return Knobs(eps, abstraction, rng.integers(2**16, size=count, dtype=np.int32), np.ones(count, np.float32))


def prefetch(samples: Samples, config: Config, first_batch: int, rows: slice) -> Iterator[np.ndarray]:
    """Yield this host's `rows` of each batch from `first_batch` on, loaded ahead of use."""

    def load(number: int) -> np.ndarray:
        return np.stack([samples[number * config.batch_size + row] for row in range(config.batch_size)[rows]])

    batches = grain.MapDataset.range(first_batch, config.steps + _ROUND).map(load)
    options = grain.ReadOptions(config.loader_threads, prefetch_buffer_size=max(2 * _ROUND, config.loader_threads))
    return iter(batches.to_iter_dataset(options))
