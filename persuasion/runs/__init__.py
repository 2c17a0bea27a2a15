"""Finished runs: their folders, how they are ranked, and whose weights stay."""
