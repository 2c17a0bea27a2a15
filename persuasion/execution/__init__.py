"""Where work runs: devices, locks, signals, ranks, worker processes and Slurm."""
