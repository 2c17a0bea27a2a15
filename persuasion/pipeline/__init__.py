"""This package makes runs: a plan names the runs that it needs, and the scheduler finishes them."""
