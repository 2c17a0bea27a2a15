"""Examples and taxonomies, and what is done to a text: styles, windows, OCR and translation."""
