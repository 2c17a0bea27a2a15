"""A run's update curve has the loss and the learning rate within its epochs."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned, write_json

UPDATES, UPDATES_FORMAT = "updates.json", 1
POINTS_PER_DOUBLING = 128

Point = dict[str, float]  # "update", and the figures' means over the updates since the point before


def read_points(folder: Path) -> list[Point]:
    """Return the points in a run's folder. No result rests on them, so a damaged file has none."""
    with suppress(OSError, UserError, KeyError):
        return list(read_versioned(folder / UPDATES, UPDATES_FORMAT)["points"])
    return []


class UpdateCurve:
    """An update curve turns a training's updates into points, which get sparser as it goes on.

    MLflow cannot thin a curve later, and a system need not know how many updates it will make.
    So each of the first 256 updates is a point, and each doubling after them adds 128.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.points: list[Point] = []
        self.is_saved = True
        self._last_update: int | None = None
        self._since_last_point = defaultdict[str, list[float]](list)

    def add(self, update: int, figures: Mapping[str, float]) -> None:
        """Take in the figures of one update, counted from 1."""
        if self._last_update is None:  # a resumed training repeats what followed its checkpoint
            self.points = [point for point in read_points(self.folder) if point["update"] < update]
            self._last_update = int(update) - 1
        for name, value in figures.items():
            self._since_last_point[name].append(float(value))
        update = int(update)
        stride = 1 << max(0, (update // POINTS_PER_DOUBLING).bit_length() - 1)
        if update // stride > self._last_update // stride:
            recent = self._since_last_point.items()
            means = {name: sum(values) / len(values) for name, values in recent}
            self.points.append(means | {"update": update})
            self._since_last_point.clear()
            self._last_update, self.is_saved = update, False

    def save(self) -> None:
        self.is_saved = True
        with suppress(OSError):  # a full disk is for the checkpoint to report
            stored = {"format": UPDATES_FORMAT, "points": self.points}
            write_json(self.folder / UPDATES, stored, indent=None)
