"""A network is trained by the loop in `loop.py`, which the other modules serve."""
