"""This module plots shares, small enough for a phone and for one column of a paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from persuasion.analysis.dates import start_of
from persuasion.analysis.findings import GroupShares
from persuasion.base.console import one_line
from persuasion.base.plots import BLUE, GREY, canvas_for
from persuasion.reports.document import Figure

WIDTH, DPI = 4.0, 200


def of_labels(
    name: str, title: str, whole: GroupShares, labels: dict[str, int], axis: str
) -> Figure:
    """Plot each label's share of the whole file. `labels` gives each one's column."""
    points = np.array([_point(whole, column) for column in labels.values()])
    figure = Figure(name, title)
    with canvas_for(figure.images, len(labels) - 2, 5.2, dpi=DPI) as canvas:
        axes = _dots(canvas, list(labels), points, axis)
        if whole.shares and whole.read:
            axes.lines[0].set_label("corrected by the sample")
            flagged = whole.flagged[list(labels.values())]
            rows, legend = range(len(labels)), "flagged by the model"
            axes.plot(flagged, rows, "x", color=GREY, label=legend, clip_on=False)
            canvas.legend(loc="outside upper right", ncols=2, frameon=False)
        axes.set_xlim(left=0)
    return figure


def of_groups(
    name: str, label: str, column: int, groups: Sequence[GroupShares], axis: str
) -> Figure:
    """Plot one label's share in each group."""
    figure = Figure(name, label)
    with canvas_for(figure.images, len(groups), WIDTH, dpi=DPI) as canvas:
        points = np.array([_point(group, column) for group in groups])
        _dots(canvas, [group.name for group in groups], points, axis).set_xlim(left=0)
        canvas.suptitle(one_line(label, 52), fontsize=10, fontweight="bold")
    return figure


def over_time(
    name: str, label: str, column: int, groups: Sequence[GroupShares], axis: str
) -> Figure:
    """Plot one label's share over groups that are periods."""
    figure = Figure(name, label)
    days: Any = [start_of(period.name) for period in groups]
    with canvas_for(figure.images, 6, WIDTH, dpi=DPI) as canvas:
        axes = canvas.subplots()
        value, low, high = np.array([_point(period, column) for period in groups]).T
        axes.vlines(days, low, high, color=BLUE, alpha=0.3, lw=min(6, 110 / len(days)))
        axes.plot(days, value, "o-", color=BLUE, ms=3, lw=1)
        if len(days) <= 6:
            axes.set_xticks(days, [period.name for period in groups], rotation=30 * (len(days) > 4))
        else:
            axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3, maxticks=7))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
        axes.set_ylim(bottom=0)
        axes.set_ylabel(axis)
        _in_percent(axes, "y")
        canvas.suptitle(one_line(label, 52), fontsize=10, fontweight="bold")
    return figure


def _point(group: GroupShares, column: int) -> list[float]:
    """Return a group's value and the ends of its interval. NaN is not drawn."""
    if not group.shares:
        return [group.flagged[column] if group.read else np.nan, np.nan, np.nan]
    return [values[column] for values in group.shares]


def _dots(canvas: Any, names: list[str], points: np.ndarray, axis: str) -> Any:
    axes, rows = canvas.subplots(), range(len(names))
    axes.hlines(rows, points[:, 1], points[:, 2], color=BLUE, alpha=0.3, lw=6)
    axes.plot(points[:, 0], rows, "o", color=BLUE, ms=4, clip_on=False)
    axes.set_yticks(rows, [one_line(name, 26) for name in names])
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel=axis)
    _in_percent(axes, "x")
    return axes


def _in_percent(axes: Any, direction: str) -> None:
    axis = getattr(axes, f"{direction}axis")
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis=direction, color="#e5e8eb")
