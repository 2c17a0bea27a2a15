"""This package offers the pipeline as a scikit-learn estimator."""
