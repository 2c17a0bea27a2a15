"""This package holds examples and taxonomies, and styles, windows, OCR and translation of texts."""
