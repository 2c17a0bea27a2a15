"""This package turns scores into labels and metrics. Nothing in it needs a model."""
