"""A search on disk, and all use of Optuna. Nothing here trains, or knows of Hydra."""
