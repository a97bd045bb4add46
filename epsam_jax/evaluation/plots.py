"""The paper's Table 3 and Figure 2 as plots, each with its protocol."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from epsam_jax.evaluation.measurements import Results
from epsam_jax.evaluation.painter import eps_row
from epsam_jax.evaluation.protocol import Protocol
from epsam_jax.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plot = Callable[["Axes", Results], None]


def _drawable(text: str) -> str:
    """Matplotlib fails on a name's undecodable bytes, reads "$" as mathematics, and hides a label that starts "_"."""
    return " " + text.encode(errors="replace").decode().replace("$", r"\$")


def _plot_entropy(axes: Axes, results: Results) -> None:
    entropies = {row: summary["entropy"] for row, summary in results["settings"].items() if "entropy" in summary}
    eps_values = {eps_row(eps): eps for eps in sorted(results["protocol"]["eps"])}
    means, deviations = zip(*((entropies[row]["value"], entropies[row]["std"]) for row in eps_values), strict=True)
    axes.errorbar(list(eps_values.values()), means, deviations, marker="o", label="this model")
    for index, row in enumerate((row for row in entropies if row not in eps_values), 1):
        axes.axhline(entropies[row]["value"], color=f"C{index}", linestyle="--", label=row)
    axes.set(xscale="log", xlabel="eps", ylabel="entropy of the assignment (nats)")


def _plot_losses(axes: Axes, results: Results) -> None:
    for row, summary in results["settings"].items():
        if "content_loss" in summary:
            x, y = ([sample[loss] for sample in summary["samples"]] for loss in ("content_loss", "style_loss"))
            axes.scatter(x, y, s=18, alpha=0.7, label=_drawable(row))
    axes.set(xlabel="content loss", ylabel="style loss", yscale="log")


def plots_of(protocol: Protocol) -> dict[str, Plot]:
    """Return the plots that the chosen measures allow, by file name."""
    plots: dict[str, Plot] = {}
    if protocol.model is not None and "entropy" in protocol.measures:
        plots["entropy.png"] = _plot_entropy
    if {"content_loss", "style_loss"} <= set(protocol.measures):
        plots["losses.png"] = _plot_losses
    return plots


def write_plot(plot: Plot, results: Results, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 5.5), layout="constrained")
    plot(axes := figure.subplots(), results)
    axes.legend()
    protocol, keys = results["protocol"], ("model", "content", "style", "pairs", "size", "loss_network")
    caption = "; ".join(f"{key}: {protocol[key]}" for key in keys if protocol[key])
    figure.supxlabel(_drawable(textwrap.fill(caption, 120)), fontsize=7)
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format="png", dpi=120)
