"""Every measure's name, its column in a table, and its definition."""

from typing import NamedTuple


class Measure(NamedTuple):
    title: str
    definition: str
    form: str = "{value:.3f}"


_RATE = "{value:.1%} of {count}"

COLUMNS = {
    "likeness": Measure("Likeness", "mean cosine to the photograph's DINOv2 patch tokens, at 224 x 224"),
    "residue": Measure("Residue", "correlation with the photograph of the mean of R, G and B less its 5 x 5 mean"),
    "content": Measure("Content", "1 - the mean cosine to the photograph's channel-standardized relu4_1 vectors"),
    "style": Measure(
        "Style",
        "|G - H|^2 / (|G|^2 + |H|^2) for the centred Gram matrices of the result and the painting, "
        "averaged over relu1_1 to relu4_1",
    ),
    "colour": Measure(
        "Colour", "sliced Wasserstein distance to the painting's RGB values, in 8-bit levels", "{value:.1f}"
    ),
    "ssim": Measure("SSIM", "to the photograph: an 11 x 11 Gaussian window of deviation 1.5, averaged over R, G and B"),
    "lpips": Measure("LPIPS", "to the photograph: version 0.1 on VGG-16, with its authors' linear weights"),
    "content_loss": Measure("Content loss", "mean squared error to the photograph at relu4_1", "{value:.2f}"),
    "style_loss": Measure(
        "Style loss",
        "mean squared errors of channel means and deviations to the painting's, summed over relu1_1 to relu4_1",
        "{value:.2f}",
    ),
    "deception_rate": Measure(
        "Deception rate",
        "share of results whose nearest painting by cosine in the embedding is by the style's artist, "
        "among all paintings of the folder that have an artist",
        _RATE,
    ),
    "deception_rate_others": Measure(
        "Deception rate, others", "the same without the painting used, for pairs whose artist has another", _RATE
    ),
    "change": Measure("Change", "mean |a - b| to the row above, on RGB in 0..1"),
    "entropy": Measure(
        "Entropy", "h(A / n) in nats (Eq. 10) on the model's own cost vectors", "{value:.2f} ± {std:.2f}"
    ),
    "converged": Measure("Converged", "share of those solves that reached their tolerance", "{value:.0%}"),
    "seconds": Measure("Seconds", "median wall time of a Stylizer's call, both encodings included, after compiling"),
}
DIVERSITY = {
    "pixel_distance": Measure(
        "Spread",
        "the paper's pixel distance: mean |a - b| on RGB in 0..1 over the unordered pairs of one input's results, "
        "at each eps or, with no model, in each folder",
    ),
    "lpips": Measure("LPIPS diversity", "the same mean of LPIPS"),
}

MEASURES = tuple(name for name in COLUMNS if name not in ("deception_rate_others", "change", "converged"))
"""Those that can be chosen. The rest come with them."""
