"""Learning curves: the settings that differ only in `data.train_size`."""

from collections.abc import Mapping
from statistics import mean

import numpy as np
from matplotlib.ticker import NullLocator

from persuasion.base.console import one_line
from persuasion.base.plots import canvas_for
from persuasion.reports.document import Block, Figure, Table
from persuasion.reports.resampling import interval_of
from persuasion.runs.groups import Group
from persuasion.scoring.objective import title_of

SIZE = "data.train_size"
FOLLOWING_THE_SIZE = (SIZE, "data hash")
MARKERS = "osD^v<>P"


def curve_blocks(suffix: str, names: Mapping[Group, str]) -> list[Block]:
    """Those with one name make one curve."""
    curves: dict[str, list[tuple[int, Group]]] = {}
    for group, name in names.items():
        size = round(mean(run.record.data.train_examples for run in group.runs))
        curves.setdefault(name, []).append((size, group))
    if not (
        curves := {name: own for name, own in curves.items() if len({size for size, _ in own}) > 1}
    ):
        return []
    first = next(iter(names))
    metric, points = (
        title_of(first.metric),
        {
            name: sorted((size, *interval_of(group, group.headline)) for size, group in own)
            for name, own in curves.items()
        },
    )
    figure = Figure(f"learning-curve{suffix}", f"Learning curve on {first.headline}")
    with canvas_for(figure.images, rows=10, width=6) as canvas:
        axes = canvas.subplots()
        for (name, own), marker in zip(points.items(), MARKERS, strict=False):
            sizes, values, low, high = np.array(own).T
            (line,) = axes.plot(sizes, values, marker=marker, label=one_line(name, 60))
            axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.12, lw=0)
        ticks = sorted({size for own in points.values() for size, *_ in own})
        axes.set(
            xscale="log", xlabel="training examples", ylabel=f"{metric}, with its 95% interval"
        )
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.legend(frameon=False)
    records = [
        {"setting": name, "examples": size, first.metric: value, "low": low, "high": high}
        for name, own in points.items()
        for size, value, low, high in own
    ]
    rows = [
        [name, str(size), f"{value:.3f}", f"{low:.3f} to {high:.3f}"]
        for name, own in points.items()
        for size, value, low, high in own
    ]
    header = ["setting", "examples", metric, "95% interval"]
    return [figure, Table(figure.name, f"{figure.title}, in figures", header, rows, [], records)]
