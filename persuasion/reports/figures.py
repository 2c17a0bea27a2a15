"""This module draws the plots of a report on runs."""

from collections.abc import Sequence
from itertools import accumulate

from persuasion.base.console import told_apart
from persuasion.base.plots import BLUE, GREY, ORANGE, canvas_for, draw_labels
from persuasion.catalog.study import Trial
from persuasion.reports.document import Figure
from persuasion.reports.resampling import Named, interval_of
from persuasion.runs.groups import Group
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.objective import title_of

MOST_SETTINGS = 25


def scores_figure(name: str, named: Named, baselines: Sequence[Group], ranked: bool) -> Figure:
    """Plot each setting's score, interval and runs. If `ranked`, `named` has the best first."""
    metric, split = named[0][1].metric, named[0][1].headline_split
    subject = "each setting"
    if len(named) > MOST_SETTINGS:
        subject = f"the first {MOST_SETTINGS}"
        if ranked:
            subject = f"the {MOST_SETTINGS} best on validation"
    figure, named = Figure(name, f"{title_of(metric)} of {subject}"), named[:MOST_SETTINGS]
    with canvas_for(figure.images, rows=len(named)) as canvas:
        axes = canvas.subplots()
        for row, (_, group) in enumerate(named):
            value, low, high = interval_of(group, split)
            singles = group.values(metric)
            axes.plot([low, high], [row, row], color=BLUE, label="95% interval")
            axes.plot(value, row, "o", color=BLUE, label="mean")
            axes.plot(singles, [row] * len(singles), "|", color=ORANGE, ms=11, label="one run")
        for line in axes.lines[3:]:  # the legend needs only the first row's
            line.set_label(None)
        for group, dashes in zip(baselines, (":", "--"), strict=False):
            axes.axvline(group.mean(metric), color=GREY, ls=dashes, label=group.choices["system"])
        axes.set_yticks(range(len(named)), told_apart([label for label, _ in named], 72))
        axes.set(ylim=(len(named) - 0.5, -0.5), xlabel=f"{title_of(metric)} on {split}")
        axes.grid(axis="x", color="#e5e8eb")
        canvas.legend(loc="outside upper right", ncols=5, frameon=False)
    return figure


def labels_figure(name: str, title: str, group: Group, split: str) -> Figure:
    """Plot each label's gold and predicted share, and its F1."""
    figure = Figure(name, title)
    draw_labels(figure.images, [run.metrics[split] for run in group.runs], split)
    return figure


def calibration_figure(name: str, title: str, calibration: Calibration) -> Figure:
    """Plot the reliability curve, and beside it the number of scores in each bin."""
    figure = Figure(name, title)
    with canvas_for(figure.images, rows=8, width=6) as canvas:
        curve, sizes = canvas.subplots(1, 2)
        curve.plot([0, 1], [0, 1], color=GREY, ls=":", label="perfect")
        legend = f"ECE {calibration.error:.3f}"
        curve.plot(calibration.scores, calibration.shares, "o-", color=BLUE, label=legend)
        curve.set(xlabel="score", ylabel="share that is right")
        curve.legend(frameon=False)
        sizes.bar(calibration.scores, calibration.sizes, 0.05, color=GREY, log=True)
        sizes.set(xlim=curve.get_xlim(), xlabel="score", ylabel="scores in the bin")
        sizes.yaxis.set_major_formatter("{x:,.0f}")
        sizes.minorticks_off()
    return figure


def history_figure(trials: Sequence[Trial], metric: str) -> Figure:
    """Plot each trial's score, and the best so far, against the epochs or trials spent."""
    in_epochs = all(trial.epochs for trial in trials if trial.state == "complete")
    spent = accumulate(trial.epochs if in_epochs else 1 for trial in trials)
    points: dict[str, list[tuple[int, float]]] = {"complete": [], "pruned": []}
    for cost, trial in zip(spent, trials, strict=True):
        if trial.state in points and trial.score is not None:
            points[trial.state].append((cost, trial.score))
    figure = Figure("history", f"Validation {title_of(metric)} as the search went on")
    with canvas_for(figure.images, rows=9) as canvas:
        axes = canvas.subplots()
        costs, scores = zip(*points["complete"], strict=True)
        best = list(accumulate(scores, max))
        end = max(cost for state_points in points.values() for cost, _ in state_points)
        axes.step([*costs, end], [*best, best[-1]], where="post", color=ORANGE, label="best so far")
        for state, marker, colour in (("complete", "o", BLUE), ("pruned", "x", GREY)):
            if points[state]:
                axes.plot(*zip(*points[state], strict=True), marker, color=colour, label=state)
        axes.set_xlabel("epochs spent" if in_epochs else "trials")
        axes.set_ylabel(f"validation {title_of(metric)}")
        axes.set_xlim(left=0)
        canvas.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure
