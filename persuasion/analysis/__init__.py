"""From a file of texts to findings: a sample to label, corrected shares, and an adapted model."""
