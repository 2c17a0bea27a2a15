"""This module draws learning curves, from settings that differ only in `data.train_size`."""

from collections.abc import Mapping
from statistics import mean
from typing import Any

import numpy as np
from matplotlib.ticker import NullLocator

from persuasion.base.console import one_line
from persuasion.base.plots import canvas_for
from persuasion.reports.document import Block, Figure, interval_table
from persuasion.reports.resampling import interval_of
from persuasion.runs.groups import Group
from persuasion.scoring.objective import title_of

SIZE = "data.train_size"
FOLLOWING_THE_SIZE = (SIZE, "data hash")
MARKERS = "osD^v<>P"


def curve_blocks(suffix: str, names: Mapping[Group, str]) -> list[Block]:
    """Return a figure and a table of learning curves. Settings of one name make one curve."""
    curves: dict[str, list[tuple[int, Group]]] = {}
    for group, name in names.items():
        size = round(mean(run.record.data.train_examples for run in group.runs))
        curves.setdefault(name, []).append((size, group))
    points = {
        name: sorted((size, *interval_of(group, group.headline_split)) for size, group in curve)
        for name, curve in curves.items()
        if len({size for size, _ in curve}) > 1
    }
    if not points:
        return []
    group = next(iter(names))
    metric, title = title_of(group.metric), f"Learning curve on {group.headline_split}"
    figure = Figure(f"learning-curve{suffix}", title)
    with canvas_for(figure.images, rows=10, width=6) as canvas:
        axes = canvas.subplots()
        for (name, curve), marker in zip(points.items(), MARKERS, strict=False):
            sizes, values, low, high = np.array(curve).T
            (line,) = axes.plot(sizes, values, marker=marker, label=one_line(name, 60))
            axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.12, lw=0)
        ticks = sorted({size for curve in points.values() for size, *_ in curve})
        axes.set(xscale="log", xlabel="training examples")
        axes.set_ylabel(f"{metric}, with its 95% interval")
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(frameon=False)
    records: list[dict[str, Any]] = [
        {"setting": name, "examples": size, group.metric: value, "low": low, "high": high}
        for name, curve in points.items()
        for size, value, low, high in curve
    ]
    header = ["setting", "examples", metric]
    return [figure, interval_table(figure.name, f"{title}, in figures", header, records)]
