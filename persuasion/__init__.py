"""Train, compare and ship hierarchical classifiers of persuasion techniques."""

__version__ = "0.1.0"
