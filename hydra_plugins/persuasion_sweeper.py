"""This folder is unused. Delete it together with its two entries in pyproject.toml."""
