"""This module plots shares, small enough for a phone and for one column of a paper."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from persuasion.analysis.dates import start_of
from persuasion.analysis.findings import GroupShares
from persuasion.base import lettering
from persuasion.base.plots import BLUE, GREY, ORANGE, canvas_for
from persuasion.reports.document import Figure

WIDTH, DPI = 4.0, 200
NAME_WIDTH, LABEL_WIDTH, TITLE_WIDTH = 28, 38, 44  # in letters
# Each line has its own marker too, for a printer without colours.
LINES = tuple(
    zip(
        (BLUE, ORANGE, "#1a8a5c", "#b2334a", "#7b4fa8", "#1d232a", "#3aa9c9", "#8c6d31"),
        "os^DvPX*",
        strict=True,
    )
)

Series = Mapping[str, Mapping[str, GroupShares]]  # each line's groups, by their periods


def of_labels(
    name: str, title: str, whole: GroupShares, labels: dict[str, int], axis: str
) -> Figure:
    """Plot each label's share of the whole file. `labels` gives each one's column."""
    points = np.array([_point(whole, column) for column in labels.values()])
    names = _legible(figure := Figure(name, title), list(labels), LABEL_WIDTH)
    with canvas_for(figure.images, _rows_for(names), 6.0, dpi=DPI) as canvas:
        axes = _dots(canvas, names, points, axis)
        if whole.shares and whole.read:
            axes.lines[0].set_label("corrected by the sample")
            flagged = whole.flagged[list(labels.values())]
            rows, legend = _places(names), "flagged by the model"
            axes.plot(flagged, rows, "x", color=GREY, label=legend, clip_on=False)
            canvas.legend(loc="outside upper right", ncols=2, frameon=False)
        axes.set_xlim(left=0)
    return figure


def of_groups(
    name: str, label: str, column: int, groups: Sequence[GroupShares], axis: str
) -> Figure:
    """Plot one label's share in each group."""
    names = _legible(figure := Figure(name, label), [group.name for group in groups], NAME_WIDTH)
    with canvas_for(figure.images, _rows_for(names), WIDTH, dpi=DPI) as canvas:
        points = np.array([_point(group, column) for group in groups])
        _dots(canvas, names, points, axis).set_xlim(left=0)
        _add_title(canvas, figure)
    return figure


def over_time(name: str, label: str, column: int, series: Series, axis: str) -> Figure:
    """Plot one label's share over time. A line breaks at a period in which it has no texts."""
    names = _legible(figure := Figure(name, label), list(series), NAME_WIDTH)
    periods = sorted({period for line in series.values() for period in line}, key=start_of)
    days = date2num(list(map(start_of, periods)))
    step = np.diff(days).min() * 0.5 / len(series)  # sets the lines apart, so that no bar is hidden
    columns = 2 if max(map(len, names)) <= 20 else 1
    legend_rows = -(-_rows_for(names) // columns) if len(series) > 1 else 0
    with canvas_for(figure.images, 6 + legend_rows, WIDTH, dpi=DPI) as canvas:
        axes, lines = canvas.subplots(), []
        for number, (line, (colour, marker)) in enumerate(zip(series.values(), cycle(LINES))):
            points = [_point(line[key], column) if key in line else [np.nan] * 3 for key in periods]
            (value, low, high), places = (
                np.transpose(points),
                days + step * (number - len(series) / 2 + 0.5),
            )
            thickness = min(6, max(110 / len(days) / len(series), 1))
            axes.vlines(places, low, high, color=colour, alpha=0.3, lw=thickness)
            lines += axes.plot(
                places, value, marker=marker, color=colour, ms=3, lw=1, clip_on=False
            )
        if len(days) <= 6:
            axes.set_xticks(days, periods, rotation=30 * (len(days) > 4))
        else:
            axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3, maxticks=7))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
        if legend_rows:
            canvas.legend(lines, names, loc="outside lower center", ncols=columns, frameon=False)
        axes.set_ylim(bottom=0)
        axes.set_ylabel(axis)
        _in_percent(axes, "y")
        _add_title(canvas, figure)
    return figure


def _legible(figure: Figure, names: list[str], width: int) -> list[str]:
    """Return the names as the figure shows them. One that no font can draw goes to its legend."""
    shown, keys = lettering.wrapped(names, width), []
    for row, name in enumerate(names):
        if not lettering.can_draw(shown[row]):
            shown[row] = f"[{row + 1}]"
            keys.append(f"{shown[row]} is {name}.")
    figure.legend += [*keys, lettering.FOR_A_FONT] if keys else []
    return shown


def _add_title(canvas: Any, figure: Figure) -> None:
    if lettering.can_draw(title := lettering.wrapped([figure.title], TITLE_WIDTH)[0]):
        canvas.suptitle(title, fontsize=10, fontweight="bold")
    else:
        figure.legend.insert(0, f"{figure.title}.")


def _heights(names: Sequence[str]) -> np.ndarray:
    return np.array([1 + 0.65 * name.count("\n") for name in names])


def _rows_for(names: Sequence[str]) -> int:
    return int(np.ceil(_heights(names).sum()))


def _places(names: Sequence[str]) -> np.ndarray:
    """Return the middle of each name's row. A name of several lines has a higher one."""
    return _heights(names).cumsum() - _heights(names) / 2


def _point(group: GroupShares, column: int) -> list[float]:
    """Return a group's value and the ends of its interval. NaN is not drawn."""
    if not group.shares:
        return [group.flagged[column] if group.read else np.nan, np.nan, np.nan]
    return [values[column] for values in group.shares]


def _dots(canvas: Any, names: list[str], points: np.ndarray, axis: str) -> Any:
    axes, rows = canvas.subplots(), _places(names)
    axes.hlines(rows, points[:, 1], points[:, 2], color=BLUE, alpha=0.3, lw=6)
    axes.plot(points[:, 0], rows, "o", color=BLUE, ms=4, clip_on=False)
    axes.set_yticks(rows, names)
    axes.set(ylim=(_heights(names).sum(), 0), xlabel=axis)
    _in_percent(axes, "x")
    return axes


def _in_percent(axes: Any, direction: str) -> None:
    axis = getattr(axes, f"{direction}axis")
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    axes.grid(axis=direction, color="#e5e8eb")
