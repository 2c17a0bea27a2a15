"""One experiment from start to end: its identity, its folder and its mirror in MLflow."""
