"""Tracking mirrors the run folders in MLflow."""
