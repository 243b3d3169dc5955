"""Plots the results of the papers' experiments."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure


def plot_noun_weight(
    weights: Sequence[float],
    curves: Mapping[str, Sequence[Sequence[float]]],
    reported_best_weight: float,
    output_path: Path,
) -> None:
    """Plots `curves`: for each dataset, precision and recall at each of `weights`. The first weight must be 0."""
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (name, points) in zip(figure.subplots(1, len(curves), squeeze=False)[0], curves.items(), strict=True):
        for metric, values in zip(("precision", "recall"), zip(*points, strict=True), strict=True):
            (line,) = axes.plot(weights, values, marker=".", label=metric)
            axes.axhline(values[0], color=line.get_color(), linestyle=":", label=f"{metric} without nouns")
        axes.axvline(reported_best_weight, color="0.8", zorder=0, label="the paper's best L")
        axes.set(title=name, xlabel="L, the extra weight of a noun")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    figure.savefig(output_path, dpi=100)


def plot_relevancy(scores: Mapping[str, Mapping[str, float]], output_path: Path) -> None:
    """Plots `scores`: for each dataset, each method's mean relevancy."""
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    panels = figure.subplots(1, len(scores), sharex=True, sharey=True)
    for axes, (name, by_method) in zip(panels, scores.items(), strict=True):
        axes.bar_label(axes.barh(list(by_method), list(by_method.values())), fmt="%.2f", padding=3)
        axes.set(title=name, xlabel="relevancy score", xlim=(0, 0.9))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.savefig(output_path, dpi=100)
