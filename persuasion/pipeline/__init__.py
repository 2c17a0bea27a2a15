"""Making runs: a plan names the runs that it needs, and the scheduler finishes them in order."""
