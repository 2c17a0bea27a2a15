"""From files to examples: readers, corpora, styles and translation."""
