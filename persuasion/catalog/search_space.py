"""This module describes the values among which a search chooses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """A range is every number from `low` to `high`, or every integer if both are integers."""

    low: int | float
    high: int | float
    log: bool = False

    @property
    def whole(self) -> bool:
        """A range is whole if it holds only integers."""
        return isinstance(self.low, int) and isinstance(self.high, int)


Space = dict[str, list[str] | Range]  # key: its values as on the command line, or their span
