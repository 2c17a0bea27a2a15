"""This package makes tables and figures from finished runs, analyses and adaptations."""
