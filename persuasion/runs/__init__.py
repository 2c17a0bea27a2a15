"""This package knows finished runs: their folders, how they rank, and whose weights stay."""
