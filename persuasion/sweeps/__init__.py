"""This package runs grids and searches: what they vary, where they train, and what they keep."""
