"""Saved models and ensembles, and labelling texts with them."""
