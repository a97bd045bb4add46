"""One pass from end to end: weigh the regions, solve, paint, and lay the result over the photograph."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from epsam_jax.model.variant import Knobs
from epsam_jax.stylizer.canvas import cell_means
from epsam_jax.stylizer.controls import Finish, Region, compose
from epsam_jax.stylizer.engine import Pass, Target
from epsam_jax.stylizer.steadiness import Steadier


def render(
    stage: Pass, regions: Sequence[Region], settings: Sequence[Knobs], finish: Finish, steadier: Steadier | None = None
) -> list[np.ndarray]:
    """Return 8-bit RGB for each setting. A `steadier` takes one setting."""
    canvas = stage.canvas
    targets, masks, shares = [], [], []
    for region in regions:
        mask = region.mask and region.mask.resize(canvas.size, Image.Resampling.BILINEAR)
        if finish.strength > 0 and (mask is None or mask.getbbox()):
            weights = canvas.opacity * (1 if mask is None else cell_means(mask))
            # A speck of a mask can round to nothing on the cells.
            targets.append(Target(region.style, weights if weights.any() else np.ones_like(weights)))
            masks.append(None if mask is None else np.asarray(mask))
            shares.append(region.share)

    results = [canvas.photo.copy() for _ in settings]
    if not targets:
        return results
    if steadier:
        solutions = [steadier.solutions(lambda earlier: stage.solve(targets, settings, earlier)[0])]
    else:
        solutions = stage.solve(targets, settings)
    for index, area, layers in stage.paint(targets, solutions):
        covers = [None if mask is None else mask[area] for mask in masks]
        results[index][area] = compose(canvas.photo[area], layers, covers, shares, finish)
    return results
