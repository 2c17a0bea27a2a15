"""This package opens and reads pictures. Nothing here is imported for a user who has none."""
