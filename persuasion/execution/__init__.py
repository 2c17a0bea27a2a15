"""This package decides where work runs: devices, locks, signals, ranks and Slurm."""
