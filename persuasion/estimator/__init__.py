"""The pipeline as a scikit-learn estimator."""
