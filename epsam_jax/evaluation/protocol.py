"""What an evaluation measures, on which pictures."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from epsam_jax.errors import InputError
from epsam_jax.evaluation.measures import MEASURES
from epsam_jax.model.pipeline import check_abstraction
from epsam_jax.nn.grid import CELL
from epsam_jax.stylizer.controls import check_eps
from epsam_jax.transport import SWEEP_EPS

DEFAULT_PAIRS = 100
RESULTS_FILE, TABLE_FILE = "results.json", "results.md"
_MAX_SIZE = 1024  # The entropy needs the whole assignment matrix.


@dataclasses.dataclass(frozen=True)
class Protocol:
    model: str | None
    content: Path
    style: Path
    results: Sequence[Path] = ()
    cross: bool = False
    pairs: int | None = None
    size: int = 512
    eps: Sequence[float] = SWEEP_EPS
    abstraction: float | None = None
    methods: Sequence[str] = ()
    measures: Sequence[str] = MEASURES
    loss_network: str = "timm/vgg16.tv_in1k"
    lpips_network: str = "timm/vgg16.tv_in1k"
    likeness_network: str = "facebook/dinov2-small"
    embedding: str = "timm/resnet50.a1_in1k"

    def __post_init__(self) -> None:
        for eps in self.eps:
            check_eps(eps)
        check_abstraction(self.abstraction)
        if self.pairs is not None and self.pairs < 1:
            raise InputError(f"pairs must be at least 1, got {self.pairs}")
        if self.size not in range(4 * CELL, _MAX_SIZE + 1, CELL):
            raise InputError(f"size must be a multiple of {CELL} from {4 * CELL} to {_MAX_SIZE}, got {self.size}")
        if self.model is None and (self.methods or self.abstraction is not None or self.eps != SWEEP_EPS):
            raise InputError("eps, abstraction and methods are a model's settings: add --model, or leave them out")
