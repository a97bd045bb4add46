"""An evaluation as JSON, Markdown and plots, each with its protocol."""

import json
import re
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epsam_jax.files import atomic_path

Results = dict[str, Any]

_COLUMNS = {
    "entropy": ("Entropy", "{value:.2f} ± {std:.2f}"),
    "content_loss": ("Content loss", "{value:.3f}"),
    "style_loss": ("Style loss", "{value:.3f}"),
    "deception_rate": ("Deception rate", "{value:.1%} of {count}"),
    "deception_rate_others": ("Deception rate, others", "{value:.1%} of {count}"),
    "seconds": ("Seconds", "{value:.3f}"),
    "converged": ("Converged", "{value:.0%}"),
}


def _plain(value: object) -> str:
    """Escape a name so that Markdown shows it as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#!~])", r"\\\1", " ".join(str(value).split()))


def markdown(results: Results) -> str:
    lines = ["# Evaluation", "", "| Setting | " + " | ".join(title for title, _ in _COLUMNS.values()) + " |"]
    lines.append("|---" * (len(_COLUMNS) + 1) + "|")
    for setting, summary in results["settings"].items():
        cells = [form.format(**summary[name]) if name in summary else "" for name, (_, form) in _COLUMNS.items()]
        lines.append(f"| {_plain(setting)} | " + " | ".join(cells) + " |")
    if results["diversity"]["samples"]:
        pixel, feature = (results["diversity"][name]["value"] for name in ("pixel_distance", "feature_distance"))
        lines += ["", f"Diversity over eps: pixel distance {pixel:.3f}, VGG feature distance {feature:.3f}."]
    protocol = dict(results["protocol"])
    for title, entries in (("Definitions", protocol.pop("definitions")), ("Protocol", protocol)):
        lines += ["", f"## {title}", "", *(f"- {_plain(name)}: {_plain(value)}" for name, value in entries.items())]
    return "\n".join(lines) + "\n"


def _plot_entropy(axes: Axes, results: Results) -> None:
    settings, eps_values = results["settings"], sorted(results["protocol"]["eps"])
    swept = [settings[f"eps {eps:g}"]["entropy"] for eps in eps_values]
    axes.errorbar(eps_values, [e["value"] for e in swept], [e["std"] for e in swept], marker="o", label="this model")
    for index, name in enumerate((name for name in settings if not name.startswith("eps ")), 1):
        axes.axhline(settings[name]["entropy"]["value"], color=f"C{index}", linestyle="--", label=name)
    axes.set(xscale="log", xlabel="eps", ylabel="entropy of the assignment (nats)")


def _plot_losses(axes: Axes, results: Results) -> None:
    for name, summary in results["settings"].items():
        if "content_loss" in summary:
            x, y = ([sample[loss] for sample in summary["samples"]] for loss in ("content_loss", "style_loss"))
            axes.scatter(x, y, s=18, alpha=0.7, label=name)
    axes.set(xlabel="content loss", ylabel="style loss", yscale="log")


def _figure(plot: Callable[[Axes, Results], None], results: Results) -> Figure:
    figure = Figure((7, 5.5), layout="constrained")
    plot(axes := figure.subplots(), results)
    axes.legend()
    protocol = results["protocol"]
    caption = "; ".join(
        f"{key}: {protocol[key]}" for key in ("model", "content", "style", "pairs", "size", "loss_network")
    )
    figure.supxlabel(textwrap.fill(caption, 120), fontsize=7, parse_math=False)
    return figure


def write_report(results: Results, folder: Path) -> list[Path]:
    texts = {"results.json": json.dumps(results, indent=1), "results.md": markdown(results)}
    plots = {"entropy.png": _plot_entropy, "losses.png": _plot_losses}
    for name, text in texts.items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")
    for name, plot in plots.items():
        with atomic_path(folder / name) as scratch:
            _figure(plot, results).savefig(scratch, format="png", dpi=120)
    return [folder / name for name in (*texts, *plots)]
