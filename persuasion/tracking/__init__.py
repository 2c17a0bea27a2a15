"""The mirror of the run folders in MLflow."""
