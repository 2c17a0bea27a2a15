"""From scores to labels and metrics. Nothing here needs a model."""
