"""A system that trains in no time, for tests of the search around it."""

import errno
import os
import time
from pathlib import Path

import numpy as np

from persuasion import System


class Curve(System):
    """It learns the validation labels by heart: the share `skill` of them, by its last epoch."""

    distributed = True

    def __init__(self, settings, taxonomy, skill: float = 0.5, fault: str = "none"):
        super().__init__(settings, taxonomy)
        self.skill, self.fault = skill, fault

    def fit(self, train, validation, session):
        with Path("trainings.log").open("a") as log:
            log.write(f"{os.getpid()}\n")
        if Path("disk is full").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if self.fault == "crash":
            raise RuntimeError("this system was told to fail")
        if self.fault == "edit":
            Path("own/system/curve.yaml").write_text("spoilt: [")
        epochs = self.settings.effective_epochs
        for epoch in range(1, epochs + 1):
            session.record({"epoch": epoch, "validation_hF1": self.skill * epoch / epochs})
            if self.fault == "stall" and self.skill < 0.5:
                time.sleep(60)
                raise RuntimeError("a poor trial was left to train")
            while Path("hold").exists():
                time.sleep(0.05)
        known = round(self.skill * len(validation))
        gold = self.taxonomy.encode(validation.gold)
        self.known = dict(zip(validation.texts[:known], gold, strict=False))
        return {}

    def score(self, texts):
        nothing = np.zeros(len(self.taxonomy))
        return np.array([self.known.get(text, nothing) for text in texts], dtype="float32")

    def save(self, folder):
        (folder / "skill.txt").write_text(str(self.skill))

    def load(self, folder):
        self.known = {}
