"""This package leads from a file of texts to a sample, corrected shares, and an adapted model."""
