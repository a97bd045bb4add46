"""Is a large result the 512 one with finer paint? python benchmarks/any_size.py [--model pyramid]

For each example photograph with a painting of its own, it prints the mean difference in 8-bit levels between the two
results when both are reduced to 256, and the large one's finest detail in multiples of an enlargement's. That detail
is the mean size of what halving and doubling a picture takes away.
"""

import argparse

import numpy as np
from PIL import Image

import epsam_jax as ea
from epsam_jax import examples
from epsam_jax.model.scales import scaled
from epsam_jax.stylizer.sizes import resized


def difference(a: Image.Image, b: Image.Image) -> float:
    return float(np.abs(np.asarray(a, np.float32) - np.asarray(b)).mean())


def finest_detail(image: Image.Image) -> float:
    return difference(image, resized(resized(image, scaled(image.size, 0.5)), image.size))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="pyramid")
    parser.add_argument("--size", type=int, default=2048)
    options = parser.parse_args()
    stylizer = ea.Stylizer(options.model)
    for photo, painting in zip(*(sorted(x.iterdir()) for x in (examples.PHOTOS, examples.PAINTINGS)), strict=False):
        proof, large = (stylizer(photo, painting, size=side) for side in (512, options.size))
        levels = difference(*(resized(x, scaled(proof.size, 0.5)) for x in (proof, large)))
        gain = finest_detail(large) / finest_detail(resized(proof, large.size))
        print(f"{photo.stem}, {painting.stem}: {levels:.1f} levels apart, {gain:.1f} times the detail")


if __name__ == "__main__":
    main()
