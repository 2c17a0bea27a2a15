"""A system that only reports updates, as a long training would."""

import os

from own_parts import Priors


class Stepping(Priors):
    """It makes the updates in the range UPDATES, and is interrupted unless they reach 1,000."""

    def fit(self, train, validation, session):
        first, last = map(int, os.environ["UPDATES"].split("-"))
        for update in range(first, last + 1):
            session.record_update(update, {"loss": float(update), "lr": 0.5})
        if last < 1000:
            raise KeyboardInterrupt
        return super().fit(train, validation, session)
