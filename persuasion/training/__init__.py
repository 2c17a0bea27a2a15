"""Batching, the training loop and its checkpoints."""
