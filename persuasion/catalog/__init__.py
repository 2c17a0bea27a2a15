"""This package knows what an output folder holds: sweeps, runs by their names, and what may go."""
