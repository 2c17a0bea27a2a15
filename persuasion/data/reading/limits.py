"""Bounds on input, far above real use, past which a file is refused at once."""

TEXT_CHARACTERS = 1_000_000
JSON_VALUE_CHARACTERS = 200_000_000  # one record, or a file that is a single object
NESTING = 50
XLSX_UNPACKED_BYTES = 2_000_000_000
SMALL_FILE_BYTES = 5_000_000  # a taxonomy, a label map or a names file
TAXONOMY_LABELS = 10_000
TAXONOMY_LINKS = 100_000
